// The address is `#CHANNEL` or `#CHANNEL/THREAD_TS`. The server streams the view of that place.

import { $, avatar, el, icon, sync } from "./dom.js";
import { drawMessages, submitOnEnter } from "./messages.js";

const seen = {}; // How many messages each channel had when it was last open.
let view, stream, toastTimer;

function watch() {
  const [channel, thread = ""] = location.hash.slice(1).split("/");
  stream?.close();
  stream = new EventSource(`view?${new URLSearchParams({ user: $("#user").value, channel, thread })}`);
  stream.onmessage = (event) => draw(JSON.parse(event.data));
  stream.onerror = () => drawConnection("The sandbox has stopped", false);
}

function toast(text) {
  Object.assign($("#toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), 5000);
}

/** Ask the sandbox to do something here, as the chosen person. Says whether it was done. */
async function act(request) {
  const body = JSON.stringify({ user: $("#user").value, channel: view.channel.id, ...request });
  const response = await fetch("act", { method: "POST", body }).catch(() => null);
  if (!response?.ok) toast(response ? await response.text() : "The sandbox has stopped.");
  return response?.ok;
}

function draw(next) {
  if (next.channel.id !== view?.channel.id) $("#channel .messages").replaceChildren();
  if (next.thread?.ts !== view?.thread?.ts) $("#thread .messages").replaceChildren();
  view = next;
  seen[view.channel.id] = view.channel.count;
  drawSidebar();
  drawPanes();
}

function drawConnection(text, connected) {
  $("#connection").textContent = text;
  $("#connection").classList.toggle("connected", connected);
}

function drawSidebar() {
  drawConnection(view.connected ? "Bot connected" : "Bot offline", view.connected);
  const links = view.channels.map((channel) => ({
    ...channel,
    current: channel.id === view.channel.id,
    unread: Math.max(channel.count - (seen[channel.id] ?? 0), 0),
  }));
  sync($("#channels"), links.filter((link) => !link.direct), channelLink);
  sync($("#directs"), links.filter((link) => link.direct), channelLink);
  sync($("#switches"), Object.keys(view.switches), faultSwitch);
  for (const input of $("#switches").querySelectorAll("input")) {
    input.checked = view.switches[input.name];
  }
  sync($("#actions"), view.actions, faultButton);
  sync($("#user"), Object.entries(view.people), ([value, name]) => el("option", { value }, name));
}

function channelLink({ id, kind, title, current, unread }) {
  const attributes = { href: `#${id}`, "aria-current": current && "page" };
  return el("a", attributes, icon(kind), el("span", {}, title), unread && el("b", {}, `${unread}`));
}

function faultSwitch(label) {
  const click = (event) => {
    event.preventDefault(); // It moves once the sandbox says so, since an order may have no effect.
    act({ do: "switch", label, on: !view.switches[label] });
  };
  return el("label", {}, label, el("input", { type: "checkbox", role: "switch", name: label, click }));
}

function faultButton(label) {
  const click = async () => (await act({ do: "action", label })) && toast(`Ordered: ${label}`);
  return el("button", { click }, label, icon("bolt"));
}

function drawPanes() {
  const { channel, thread } = view;
  const place = channel.direct ? channel.title : `#${channel.title}`;
  document.title = `${place} · wakeline sandbox`;
  $("#title").replaceChildren(icon(channel.kind), channel.title);
  $("#members").title = channel.members.join(", ");
  sync($("#members"), channel.members, avatar);
  $("#thread").hidden = !thread;
  $("#thread-place").textContent = place;
  $("#close").href = `#${channel.id}`;
  labelComposer($("#channel"), `Message ${place}`);
  labelComposer($("#thread"), "Reply in the thread");
  $("#intro").replaceChildren(el("h2", {}, place), el("p", {}, hint(channel)));
  const messages = view.messages.map((message) => ({
    ...message,
    link: !message.ephemeral && `#${channel.id}/${message.ts}`,
    open: message.ts === thread?.ts,
  }));
  drawMessages($("#channel"), messages, act);
  drawMessages($("#thread"), thread?.messages ?? [], act);
}

function hint({ kind, members }) {
  if (!members.includes(view.bot)) return `${view.bot} is not in this channel and hears nothing here.`;
  const start = kind === "im" ? "Write anything" : `Mention @${view.bot}`;
  return `${start} to start a conversation, or try /wakeline help.`;
}

function labelComposer(pane, label) {
  Object.assign($(":scope > form textarea", pane), { placeholder: label, ariaLabel: label });
}

function addComposer(pane, thread) {
  const form = pane.appendChild($("#composer").content.firstElementChild.cloneNode(true));
  const input = $("textarea", form);
  input.onkeydown = submitOnEnter;
  $(".mention-bot", form).onclick = () => {
    input.setRangeText(`@${view.bot} `, input.selectionStart, input.selectionEnd, "end");
    input.focus();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    const text = input.value;
    input.value = "";
    $(".scroll", pane).scrollTop = $(".scroll", pane).scrollHeight;
    if (text.trim() && !(await act({ do: "send", text, thread: thread() }))) input.value ||= text;
  };
}

addComposer($("#channel"), () => null);
addComposer($("#thread"), () => view.thread.ts);
for (const slot of document.querySelectorAll("[data-icon]")) slot.append(icon(slot.dataset.icon));
for (const toggle of ["#menu", "#scrim", "#channels", "#directs"]) {
  $(toggle).addEventListener("click", () => {
    document.body.classList.toggle("menu-open", toggle === "#menu");
  });
}
$("#user").onchange = watch;
addEventListener("hashchange", watch);
watch();
