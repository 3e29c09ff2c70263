// Numbers and times as text. A missing figure is a dash.

function formatter(options) {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? "–" : format(value));
}

export const whole = formatter({ maximumFractionDigits: 0 });
export const figure = formatter({ maximumSignificantDigits: 3 });
export const brief = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const fixed = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const signed = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2, signDisplay: "exceptZero" });
export const roundPercent = formatter({ style: "percent", maximumSignificantDigits: 4 });
const tenths = formatter({ style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });
const small = formatter({ style: "percent", maximumSignificantDigits: 2 });

export function percent(value) {
  if (value > 0 && value < 1e-5) return "<0.001%";
  if (value > 0.9995 && value < 1) return ">99.9%";
  return (Math.abs(value) < 0.01 ? small : tenths)(value);
}

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");

export function duration(seconds) {
  if (seconds == null) return "–";
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
    [1, "s"],
  ];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [0.001, "ms"];
  return `${figure(Number((seconds / size).toPrecision(2)))} ${unit}`;
}

export function clock(seconds, withSeconds = true) {
  const options = { hour: "2-digit", minute: "2-digit", second: withSeconds ? "2-digit" : undefined, hourCycle: "h23" };
  return new Date(seconds * 1000).toLocaleTimeString("en", options);
}

export function moment(milliseconds) {
  const date = new Date(milliseconds);
  const today = date.toDateString() === new Date().toDateString();
  return `${today ? "" : date.toLocaleDateString("en", { dateStyle: "medium" })} ${clock(milliseconds / 1000)}`.trim();
}
