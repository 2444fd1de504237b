import { build, clock, taps } from "./blocks.js";
import { submitOnEnter } from "./composer.js";
import { $, avatar, el, icon, sync } from "./dom.js";

const RUN_SECONDS = 300; // One author's messages this close together share a heading.

const count = (number, one, many) => `${number} ${number === 1 ? one : many}`;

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

function fileCard({ id, title, size, picture }) {
  const href = `files/${encodeURIComponent(id)}`;
  if (picture) {
    const caption = el("small", { "aria-hidden": true }, title);
    return el("a", { class: "picture", href, target: "_blank" }, caption, el("img", { src: href, alt: title }));
  }
  const kilobytes = el("small", {}, `${Math.ceil(size / 1000)} kB`);
  const link = { class: "file", href, target: "_blank" };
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
  const tap = taps(act, { do: "tap", ts: message.ts });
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
      message.link && message.status && el("a", { class: "working", href: message.link }, message.status),
    ),
    tools(message, act),
  );
}

export function drawMessages(pane, messages, act) {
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
}
