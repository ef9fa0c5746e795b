"""The REST API. It never imports torch: what is heavy runs in a child process."""
