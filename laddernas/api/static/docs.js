const dark = matchMedia("(prefers-color-scheme: dark)").matches;
document.documentElement.classList.toggle("dark-mode", dark);
SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", validatorUrl: null });
