// The server turns blocks into trees of elements. Here they become DOM, and their buttons work.

import { el } from "./dom.js";

const format = (seconds, options) => new Date(seconds * 1000).toLocaleString([], options);
export const clock = (seconds) => format(seconds, { timeStyle: "short" });

/** Fill in the placeholders of Slack's `<!date^…>`, in the reader's own time zone. */
function date(seconds, template) {
  const day = (when) => format(when, { dateStyle: "medium" });
  return template.replace(/{(\w+)}/g, (_, name) => {
    if (name === "time_secs") return format(seconds, { timeStyle: "medium" });
    if (!name.startsWith("date")) return clock(seconds);
    const today = name.endsWith("pretty") && day(seconds) === day(Date.now() / 1000);
    return today ? "today" : day(seconds);
  });
}

export function build(node) {
  if (typeof node === "string") return node;
  const [tag, attributes, children] = node;
  if (tag === "time") return el(tag, {}, date(attributes["data-epoch"], attributes["data-format"]));
  return el(tag, attributes, children.map(build));
}

/** A click listener for some blocks. A button is known by its label and its place among its twins. */
export function taps(act, request) {
  return ({ target, currentTarget }) => {
    if (!target.matches(".tap")) return;
    const twins = [...currentTarget.querySelectorAll(".tap")].filter((each) => each.value === target.value);
    act({ ...request, label: target.value, nth: twins.indexOf(target) });
  };
}
