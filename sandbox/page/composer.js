// The box under a pane, in which a person writes and attaches files.

import { $, el, icon, keepingPlace } from "./dom.js";

export function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

export function labelComposer(pane, label) {
  Object.assign($(":scope > form textarea", pane), { placeholder: label, ariaLabel: label });
}

/** A file with its bytes as a `data:` URL, which both the preview and the request can use. */
function read(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, mimetype: file.type, url: reader.result });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

function attachment({ name, mimetype, url }, remove) {
  return el(
    "li",
    {},
    mimetype.startsWith("image/") ? el("img", { src: url, alt: "" }) : icon("file"),
    el("span", {}, name),
    el("button", { type: "button", class: "icon", "aria-label": `Remove ${name}`, click: remove }, icon("close")),
  );
}

/** `send(text, files)` says whether it was done; a draft that was not sent comes back. */
export function addComposer(pane, botName, send) {
  const form = pane.appendChild($("#composer").content.firstElementChild.cloneNode(true));
  const input = $("textarea", form);
  let files = [];
  const hold = (next) => {
    files = next;
    input.required = !files.length;
    const without = (file) => () => hold(files.filter((other) => other !== file));
    const shown = files.map((file) => attachment(file, without(file)));
    keepingPlace(pane, () => $(".attachments", form).replaceChildren(...shown));
  };
  const attach = async (chosen) => {
    const added = await Promise.all([...chosen].map(read));
    hold([...files, ...added]);
    input.focus();
  };
  $("[type=file]", form).onchange = ({ target }) => {
    attach(target.files);
    target.value = ""; // Or choosing the same file again would go unnoticed.
  };
  input.onpaste = (event) => attach(event.clipboardData.files);
  input.onkeydown = submitOnEnter;
  $(".mention-bot", form).onclick = () => {
    input.setRangeText(`@${botName()} `, input.selectionStart, input.selectionEnd, "end");
    input.focus();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    const [text, attached] = [input.value, files];
    input.value = "";
    hold([]);
    $(".scroll", pane).scrollTop = $(".scroll", pane).scrollHeight;
    if ((text.trim() || attached.length) && !(await send(text, attached))) {
      input.value ||= text;
      hold([...attached, ...files]);
    }
  };
}
