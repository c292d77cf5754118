const form = document.querySelector("form");
const outcome = document.querySelector("#outcome");
const status = document.querySelector("#status");
// Only columns picked by hand are sent, so that the others keep their alternatives.
let picked = {};
let latest = 0;

function showWhatApplies() {
  for (const part of form.querySelectorAll("[data-for]")) {
    part.hidden = !part.dataset.for.split(" ").includes(form.elements.protection.value);
  }
  for (const zone of form.querySelectorAll(".drop")) {
    zone.querySelector(".clear").hidden = !zone.querySelector("input").files.length;
  }
}

async function send(step, focus = "h2") {
  const request = ++latest;
  const body = new FormData(form);
  for (const [name, column] of Object.entries(picked)) body.set(name, column);
  status.textContent = step === "check" ? "Reading your files…" : "Making the file…";
  let problem = "";
  try {
    const response = await fetch(step, { method: "POST", body });
    const text = await response.text();
    if (request !== latest) return;
    if (response.ok) outcome.innerHTML = text;
    else problem = text;
  } catch {
    problem = "That did not work. If you changed a file, add it again. If hushrec seller has stopped, start it again.";
  }
  status.textContent = problem;
  if (problem) return;
  // Starting afresh a second time would draw new noise, and spend everyone's privacy again.
  if (step === "make") form.elements.afresh.checked = false;
  for (const link of outcome.querySelectorAll("a[data-from]")) {
    link.href = URL.createObjectURL(new Blob([document.getElementById(link.dataset.from).value]));
  }
  (outcome.querySelector(focus) ?? outcome.querySelector("h2")).focus();
}

function changed(input) {
  picked = Object.fromEntries(Object.entries(picked).filter(([name]) => !name.startsWith(`${input.name}.`)));
  latest++;
  outcome.replaceChildren();
  status.textContent = "";
  showWhatApplies();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  send("check");
});
form.addEventListener("input", (event) => changed(event.target));
outcome.addEventListener("change", ({ target }) => {
  picked[target.name] = target.value;
  send("check", `[name="${target.name}"]`);
});
outcome.addEventListener("click", ({ target }) => {
  if (target.id !== "make") return;
  target.disabled = true;
  send("make", "#download");
});

for (const zone of form.querySelectorAll(".drop")) {
  const input = zone.querySelector("input");
  zone.addEventListener("dragenter", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", (event) => zone.classList.toggle("over", zone.contains(event.relatedTarget)));
  zone.addEventListener("drop", (event) => {
    zone.classList.remove("over");
    if (event.dataTransfer.files.length > 1 && !input.multiple) {
      status.textContent = "Drop one file there, not several.";
      return;
    }
    input.files = event.dataTransfer.files;
    changed(input);
  });
  zone.querySelector(".clear").addEventListener("click", () => {
    input.value = "";
    changed(input);
    input.focus();
  });
}
// A file dropped beside a box would otherwise replace the page.
for (const type of ["dragover", "drop"]) window.addEventListener(type, (event) => event.preventDefault());
showWhatApplies();
