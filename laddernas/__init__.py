"""Neural architecture search for node classification with LadderGNN."""
