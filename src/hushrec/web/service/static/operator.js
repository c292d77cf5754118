const form = document.querySelector("form");
const overview = document.querySelector("#overview");
const problem = document.querySelector("#problem");
let timer;

async function call(path, method = "GET") {
  const response = await fetch(path, { method, headers: { Authorization: `Bearer ${form.elements.key.value.trim()}` } });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

async function show(action) {
  clearTimeout(timer);
  try {
    if (action) await call(action, "POST");
    const focused = document.activeElement.dataset.action;
    overview.innerHTML = await (await call("v1/status.html")).text();
    overview.querySelector(`[data-action="${focused}"]`)?.focus();
    form.hidden = problem.hidden = true;
    timer = setTimeout(show, overview.querySelector("[data-busy]") ? 2000 : 60000);
  } catch (error) {
    problem.textContent = error.message;
    form.hidden = problem.hidden = false;
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  show();
});
overview.addEventListener("click", ({ target }) => target.dataset.action && show(target.dataset.action));
