import { $, avatar, el, icon, sync } from "./dom.js";

const RUN_SECONDS = 300; // One author's messages this close together share a heading.

const format = (seconds, options) => new Date(seconds * 1000).toLocaleString([], options);
const clock = (seconds) => format(seconds, { timeStyle: "short" });
const count = (number, one, many) => `${number} ${number === 1 ? one : many}`;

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

function build(node) {
  if (typeof node === "string") return node;
  const [tag, attributes, children] = node;
  if (tag === "time") return el(tag, {}, date(attributes["data-epoch"], attributes["data-format"]));
  return el(tag, attributes, children.map(build));
}

export function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

function editForm(message, act) {
  const close = () => form.remove();
  const submit = async (event) => {
    event.preventDefault();
    if (await act({ do: "edit", ts: message.ts, text: input.value })) close();
  };
  const keydown = (event) => (event.key === "Escape" ? close() : submitOnEnter(event));
  const input = el("textarea", { "aria-label": "Edit message", required: "", keydown }, message.draft);
  const form = el(
    "form",
    { class: "composer editor", submit },
    input,
    el("button", { type: "button", class: "tap", click: close }, "Cancel"),
    el("button", { class: "tap primary" }, "Save"),
  );
  return form;
}

function tools(message, act) {
  const tool = (tag, label, name, attributes) =>
    el(tag, { class: "icon", "aria-label": label, title: label, ...attributes }, icon(name));
  const edit = (event) => {
    const form = editForm(message, act);
    $(".body", event.target.closest("article")).before(form);
    $("textarea", form).select();
  };
  const remove = () => act({ do: "delete", ts: message.ts });
  return el(
    "div",
    { class: "tools" },
    message.link && tool("a", "Reply in thread", "im", { href: message.link }),
    message.draft !== null && [
      tool("button", "Edit", "edit", { click: edit }),
      tool("button", "Delete", "delete", { click: remove }),
    ],
  );
}

function fileCard({ id, title, size }) {
  const kilobytes = el("small", {}, `${Math.ceil(size / 1000)} kB`);
  const link = { class: "file", href: `files/${encodeURIComponent(id)}`, target: "_blank" };
  return el("a", link, icon("file"), el("span", {}, el("strong", {}, title), kilobytes));
}

function threadSummary({ link, replies, repliers, latestReply }) {
  return el(
    "a",
    { class: "replies", href: link },
    repliers.map(avatar),
    el("strong", {}, count(replies, "reply", "replies")),
    el("small", {}, `Last at ${clock(latestReply)}`),
  );
}

function article(message, act) {
  const tap = ({ target }) => {
    if (target.matches(".tap")) act({ do: "tap", ts: message.ts, label: target.value });
  };
  const reactions = Object.entries(message.reactions).map(([name, emoji]) =>
    el("span", { class: "reaction", title: `:${name}:` }, emoji, el("small", {}, "1")),
  );
  const heading = el(
    "header",
    {},
    el("strong", {}, message.author),
    message.app && el("span", { class: "badge" }, "APP"),
    el("time", {}, clock(message.ts)),
    message.ephemeral && el("small", { class: "private" }, icon("eye"), "Only visible to you"),
  );
  const states = ["continues", "deleted", "ephemeral", "open"].filter((state) => message[state]);
  return el(
    "article",
    { class: states.join(" "), "data-ts": message.ts, tabindex: -1 },
    avatar(message.author),
    el(
      "div",
      { class: "content" },
      heading,
      el("div", { class: "body", click: tap }, message.body.map(build)),
      message.edited && el("small", {}, "(edited)"),
      message.files.map(fileCard),
      el("footer", {}, reactions, message.link && message.replies && threadSummary(message)),
    ),
    tools(message, act),
  );
}

/** Draw a pane's messages. A reader who was at the end stays there; any other is left in place. */
export function drawMessages(pane, messages, act) {
  const scroll = $(".scroll", pane);
  const atEnd = scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < 40;
  const items = messages.map((message, at) => {
    const before = messages[at - 1];
    const continues =
      before?.author === message.author &&
      message.ts - before.ts < RUN_SECONDS &&
      !(before.replies || before.ephemeral || message.ephemeral);
    return { ...message, continues };
  });
  const editor = $(".editor", pane);
  const edited = editor?.closest("article").dataset.ts;
  sync($(".messages", pane), items, (message) => article(message, act));
  if (editor && !editor.isConnected) {
    // A reaction or a reply redrew the message, which must not cost its author the draft.
    $(`[data-ts="${edited}"] .body`, pane)?.before(editor);
    $("textarea", editor).focus();
  }
  if (atEnd) scroll.scrollTop = scroll.scrollHeight;
}
