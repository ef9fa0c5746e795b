// Numbers, times and names as people read them.

const NONE = "–";
const or = (format) => (value) => (value == null ? NONE : format(value));
const number = (options) => or(new Intl.NumberFormat("en", options).format);

export const count = number({ maximumFractionDigits: 0 });
export const figure = number({ maximumSignificantDigits: 3 });
export const compact = number({ notation: "compact", maximumSignificantDigits: 3 });
export const points = or((score) => (100 * score).toFixed(1));
export const percent = or((score) => `${points(score)}%`);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const words = (name) => sentence(name.replaceAll("_", " "));

const METRICS = { roc_auc: "ROC AUC", macro_f1: "macro F1" };
export const metric = (name) => METRICS[name] ?? name.replaceAll("_", " ");

export const duration = or((seconds) => {
  if (seconds === 0) return "0 s";
  if (seconds < 1e-3) return `${figure(seconds * 1e6)} µs`;
  if (seconds < 0.1) return `${figure(seconds * 1e3)} ms`;
  if (seconds < 10) return `${+seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  const [minutes, hours] = [Math.floor(whole / 60), Math.floor(whole / 3600)];
  if (!minutes) return `${whole} s`;
  const [first, rest, unit] = hours
    ? [`${hours} h`, minutes % 60, "min"]
    : [`${minutes} min`, whole % 60, "s"];
  return rest ? `${first} ${rest} ${unit}` : first;
});

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
export const date = or((text) => DATE.format(new Date(text)));
