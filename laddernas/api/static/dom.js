// Building the page. A string only ever becomes a text node or an attribute, never markup.

const SVG = new Set(["svg", "g", "rect", "polygon", "text"]);

/** h("a.button", { href }, "text", child, [more]). The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null && value !== false) set(element, name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace the children. Null, false and "" stand for none. */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return parent;
}

/** Like `fill`, but it edits the present nodes, so focus, selection and scrolling survive. */
export function update(parent, ...children) {
  matchChildren(parent, h("div", children));
}

function matchChildren(parent, model) {
  const [old, fresh] = [[...parent.childNodes], [...model.childNodes]];
  fresh.forEach((node, at) => (old[at] ? match(old[at], node) : parent.append(node)));
  for (const node of old.slice(fresh.length)) node.remove();
}

function match(node, model) {
  if (node.nodeName !== model.nodeName) return node.replaceWith(model);
  if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue;
  if (node.nodeType !== Node.ELEMENT_NODE) return;
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) set(node, name, value);
  }
  node.onclick = model.onclick;
  matchChildren(node, model);
}

function set(element, name, value) {
  if (name === "style")
    element.style.cssText = value; // the CSP forbids the attribute
  else element.setAttribute(name, value);
}
