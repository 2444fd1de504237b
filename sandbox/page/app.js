// The address is `#home`, `#CHANNEL` or `#CHANNEL/THREAD_TS`. The server streams the view of that place.

import { addComposer, labelComposer } from "./composer.js";
import { $, avatar, el, icon, keepingPlace, sync } from "./dom.js";
import { drawMessages } from "./messages.js";
import { drawHome, drawModal, setUpViews } from "./views.js";

const seen = {}; // How many messages each channel had when it was last open.
let view, stream, toastTimer;

function watch() {
  const [channel, thread = ""] = location.hash.slice(1).split("/");
  stream?.close();
  stream = new EventSource(`view?${new URLSearchParams({ user: $("#user").value, channel, thread })}`);
  stream.onmessage = (event) => draw(JSON.parse(event.data));
  // Not before the first view, which fills in the list of people.
  if (channel === "home") stream.addEventListener("message", () => act({ do: "open_home" }), { once: true });
  stream.onerror = () => drawConnection("The sandbox has stopped", false);
}

function toast(text) {
  $("#toast").textContent = text;
  $("#toast").hidePopover(); // Showing it anew puts it above a modal.
  $("#toast").showPopover();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("#toast").hidePopover(), 5000);
}

/** Ask the sandbox to do something here, as the chosen person. Gives its answer, or false. */
async function act(request) {
  const body = JSON.stringify({ user: $("#user").value, channel: view.channel.id, ...request });
  const response = await fetch("act", { method: "POST", body }).catch(() => null);
  if (!response?.ok) toast(response ? await response.text() : "The sandbox has stopped.");
  return Boolean(response?.ok) && response.json();
}

function draw(next) {
  if (next.channel.id !== view?.channel.id || view.home) $("#channel .messages").replaceChildren();
  if (next.thread?.ts !== view?.thread?.ts) $("#thread .messages").replaceChildren();
  view = next;
  if (!view.home) seen[view.channel.id] = view.channel.count;
  drawSidebar();
  drawHome(view.home);
  drawPanes();
  drawModal(view.modal);
}

function drawConnection(text, connected) {
  $("#connection").textContent = text;
  $("#connection").classList.toggle("connected", connected);
}

function drawSidebar() {
  drawConnection(view.connected ? "Bot connected" : "Bot offline", view.connected);
  const links = view.channels.map((channel) => ({
    ...channel,
    current: !view.home && channel.id === view.channel.id,
    unread: Math.max(channel.count - (seen[channel.id] ?? 0), 0),
  }));
  $("#home-link").ariaCurrent = view.home && "page";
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
  const { channel, thread, home } = view;
  const place = channel.direct ? channel.title : `#${channel.title}`;
  document.title = `${home ? "Home" : place} · wakeline sandbox`;
  $("#title").replaceChildren(icon(home ? "home" : channel.kind), home ? "Home" : channel.title);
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
  keepingPlace($("#channel"), () => drawMessages($("#channel"), messages, act));
  keepingPlace($("#thread"), () => {
    const status = thread?.messages[0].status;
    Object.assign($("#thread-status"), { textContent: status, hidden: !status });
    drawMessages($("#thread"), thread?.messages ?? [], act);
  });
}

function hint({ kind, members }) {
  if (!members.includes(view.bot)) return `${view.bot} is not in this channel and hears nothing here.`;
  const start = kind === "im" ? "Write anything" : `Mention @${view.bot}`;
  return `${start} to start a conversation, or try /wakeline help.`;
}

const send = (thread) => (text, files) => act({ do: "send", text, files, thread: thread() });
addComposer($("#channel"), () => view.bot, send(() => null));
addComposer($("#thread"), () => view.bot, send(() => view.thread.ts));
setUpViews(act);
for (const slot of document.querySelectorAll("[data-icon]")) slot.prepend(icon(slot.dataset.icon));
for (const toggle of ["#menu", "#scrim", "#home-link", "#channels", "#directs"]) {
  $(toggle).addEventListener("click", () => {
    document.body.classList.toggle("menu-open", toggle === "#menu");
  });
}
$("#user").onchange = watch;
addEventListener("hashchange", watch);
watch();
