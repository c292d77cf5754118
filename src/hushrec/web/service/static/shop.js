import { Shopper } from "./hushrec.js";

const $ = (id) => document.getElementById(id);
const signIn = async () => (await fetch("shop/session", { method: "POST" })).json();
const { user, items, token: firstToken } = await signIn();
let token = firstToken;
setInterval(async () => ({ token } = await signIn()), 5 * 60 * 1000);
const shopper = new Shopper({ user, token: () => token, onSend: showSent });

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const title = (item) => items[item]?.title ?? item;

function starred(item, rating = 0) {
  const stars = [1, 2, 3, 4, 5].map((value) =>
    element("button", {
      className: value <= rating ? "lit" : "",
      ariaLabel: `${value} of 5 for ${title(item)}`,
      onclick: () => act(() => shopper.rate(item, value, { share: $("share").checked })),
    }, value <= rating ? "★" : "☆"));
  return element("li", {}, title(item), element("span", { className: "stars" }, ...stars));
}

async function showSent() {
  const response = await fetch(`v1/shoppers?user=${user}`, { headers: { Authorization: `Bearer ${token}` } });
  const rows = (await response.json()).reports.map(({ item, report }) =>
    element("li", {}, title(item), element("span", {}, `about ${report}`)));
  $("sent").replaceChildren(...rows);
}

async function act(action) {
  try {
    await action();
    const list = await shopper.recommend();
    $("basis").textContent = list[0]?.basis === "personal" ? "Ranked from your true ratings." : "Popular now. Rate a few to make it yours.";
    $("list").replaceChildren(...list.map(({ item }) => starred(item)));
    $("mine").replaceChildren(...[...(await shopper.ratings())].map(([item, rating]) => starred(item, rating)));
    $("problem").hidden = true;
  } catch (error) {
    Object.assign($("problem"), { textContent: error.message, hidden: false });
  }
}

$("erase").onclick = () => act(() => shopper.erase().then(showSent));
act(() => shopper.flush().then(showSent));
