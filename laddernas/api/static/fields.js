// Form fields from the API's own description of its options, so that none is written twice.

import { get } from "./api.js";
import { h } from "./dom.js";
import { words } from "./format.js";

let schemas;

/** The properties of the schema that the API describes under this name. */
export async function propertiesOf(name) {
  schemas ??= (await get("openapi.json")).components.schemas;
  return schemas[name].properties;
}

/**
 * A labelled control. `value()` is undefined while it is left alone, and else what the API takes.
 * `choices` turns free text into a choice, and `chosen` is what it starts with.
 */
export function field(name, property, { choices, chosen, title = words(name) } = {}) {
  const schema = property.anyOf?.[0] ?? property;
  const hint = h("small", { id: `hint-${name}` }, property.description);
  const attributes = { name, id: `field-${name}`, "aria-describedby": hint.id };
  if (schema.type === "array" && choices) {
    const boxes = choices.map((value) =>
      h("input", { type: "checkbox", name, value, checked: chosen?.includes(value) }),
    );
    const list = h(
      "div.boxes",
      boxes.map((box) => h("label", box, box.value)),
    );
    const value = () => some(boxes.filter((box) => box.checked).map((box) => box.value));
    return { name, value, element: h("fieldset.field", h("legend", title), list, hint) };
  }
  choices ??= schema.type === "boolean" ? [true, false] : schema.enum;
  const [control, value] = choices
    ? select(attributes, choices, chosen, property.default)
    : input(attributes, schema, chosen, property.default);
  const label = h("label", { for: attributes.id }, title);
  return { name, value, element: h("div.field", label, control, hint) };
}

export const valuesOf = (fields) =>
  Object.fromEntries(
    fields.map(({ name, value }) => [name, value()]).filter(([, value]) => value !== undefined),
  );

/**
 * Mark the fields that a refusal names, as `--name` or `name:`, and go to the first.
 * Returns the message with their titles in place of those names.
 */
export function blame(form, message = "") {
  const controls = [...form.querySelectorAll("[name]")];
  const named = [];
  const mentions = /--([a-z-]+)(?: (?:NAME=)?FILE)?|(?<=^|; )(\w+)(?=[:.])/g;
  const plain = message.replace(mentions, (mention, flag, name) => {
    const control = controls.find((each) => each.name === (name ?? flag.replaceAll("-", "_")));
    if (!control) return mention;
    named.push(control);
    return `“${control.closest(".field").firstChild.textContent}”`;
  });
  for (const control of controls) control.ariaInvalid = named.includes(control) ? "true" : null;
  for (const control of named) control.closest("details")?.setAttribute("open", "");
  named[0]?.focus();
  return plain;
}

const some = (list) => (list.length ? list : undefined);
const shown = (value) => (value === true ? "yes" : value === false ? "no" : value);

function select(attributes, choices, chosen, usual) {
  const control = h(
    "select",
    attributes,
    usual == null && h("option", "Automatic"),
    choices.map((choice) => h("option", { selected: choice === (chosen ?? usual) }, shown(choice))),
  );
  const value = () => choices[control.selectedIndex - (usual == null ? 1 : 0)];
  return [control, () => (value() === usual ? undefined : value())];
}

function input(attributes, schema, chosen, usual) {
  const placeholder = { array: "separated by commas", object: "key=value, key=value" }[schema.type];
  const control = h("input", {
    ...attributes,
    value: chosen,
    placeholder: placeholder ?? usual ?? "Automatic",
    inputmode: ["integer", "number"].includes(schema.type) && "decimal",
    autocomplete: "off",
  });
  return [control, () => (control.value.trim() ? parsed(control.value.trim(), schema) : undefined)];
}

/** Numbers stay text: the API converts and checks them, and a seed may not fit a double. */
function parsed(text, schema) {
  if (schema.type === "array") return text.split(",").map((item) => item.trim());
  if (schema.type !== "object") return text;
  return Object.fromEntries(
    text.split(/,(?=\s*\w+\s*=)/).map((pair) => {
      const [key, ...value] = pair.split("=").map((part) => part.trim());
      try {
        return [key, JSON.parse(value.join("="))];
      } catch {
        return [key, value.join("=")];
      }
    }),
  );
}
