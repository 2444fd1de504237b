// The app's own surfaces: its Home tab and its modal.

import { build, taps } from "./blocks.js";
import { $, el, sync } from "./dom.js";

const dialog = $("#modal");

export function setUpViews(act) {
  $("#home .view").onclick = taps(act, { do: "tap_home" });
  $(".view", dialog).onclick = taps(act, { do: "tap_modal" });
  // It closes once the sandbox says so, which keeps every open page in step.
  dialog.oncancel = $("#modal-cancel").onclick = $("#modal-close").onclick = (event) => {
    event.preventDefault();
    act({ do: "close_modal" });
  };
  $("form", dialog).onsubmit = async (event) => {
    event.preventDefault();
    const entered = new FormData(event.target);
    const fields = [...dialog.querySelectorAll(".field")];
    const values = Object.fromEntries(fields.map(({ dataset: { block } }) => [block, entered.getAll(block)]));
    $("#modal-submit").disabled = true;
    const done = await act({ do: "submit", values });
    $("#modal-submit").disabled = false;
    if (done) drawErrors(fields, done.errors);
  };
}

function drawErrors(fields, errors) {
  for (const field of fields) {
    const error = errors[field.dataset.block];
    $(".error", field)?.remove();
    if (error) field.append(el("p", { class: "error", role: "alert" }, error));
  }
  $(".field:has(.error) [name]", dialog)?.focus();
}

export function drawHome(home) {
  $("#home").hidden = !home;
  sync($("#home .view"), home?.body ?? [], build);
}

export function drawModal(modal) {
  if (!modal) return dialog.close();
  if (dialog.open && dialog.dataset.id === modal.id) return; // A redraw would lose what was typed.
  dialog.dataset.id = modal.id;
  $("#modal-title").textContent = modal.title;
  $("#modal-cancel").textContent = modal.close ?? (modal.submit ? "Cancel" : "Close");
  Object.assign($("#modal-submit"), { textContent: modal.submit, hidden: !modal.submit });
  $(".view", dialog).replaceChildren(...modal.body.map(build));
  dialog.showModal();
  $("[name]", dialog)?.focus();
}
