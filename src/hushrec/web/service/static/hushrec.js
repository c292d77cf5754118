/**
 * Private ratings and recommendations on the shopper's device.
 * True ratings stay in IndexedDB. Only reports are sent, each drawn once.
 */

export class Shopper {
  #url; #user; #token; #epsilon; #onSend; #table; #model; #database;

  /** `token` is text, or an async function that gives a fresh one. `onSend` sees each batch of reports that leaves. */
  constructor({ url = new URL(import.meta.url).origin, user, token, epsilon = 2, onSend = () => {} }) {
    this.#url = url.replace(/\/$/, "");
    this.#user = cleanId(user);
    this.#token = token;
    this.#epsilon = epsilon;
    this.#onSend = onSend;
    // Now and not at the first rating, so that the request says nothing.
    this.#table = this.#fetchTable().catch(() => undefined);
  }

  /** Keep a rating here. The first one for an item is also reported, with noise, unless `share` is false. */
  async rate(item, rating, { share = true } = {}) {
    const table = await this.#table;
    if (!Number.isFinite(rating) || (table && !(rating >= table.low && rating <= table.high))) {
      throw new RangeError("The rating is off the service's scale.");
    }
    const key = [this.#user, cleanId(item)];
    if (!key[1] || key[1].length > 256) throw new RangeError("An item's id is 1 to 256 characters.");
    const isNews = await this.#transact(async (store) => {
      const row = (await done(store.get(key))) ?? { user: key[0], item: key[1] };
      const shares = share && !row.shared;
      store.put({ ...row, rating, ...(shares && { shared: true, sent: false }) });
      return shares;
    });
    // A request on an edit would show that there was one.
    if (isNews) await this.flush().catch(() => {});
  }

  /** Send the reports that the service has not yet acknowledged, as they were first drawn. */
  async flush() {
    const table = (await this.#table) ?? (await this.#fetchTable());
    this.#table = table;
    // One transaction, so that two tabs cannot both draw.
    const reports = await this.#transact(async (store) => {
      const rows = (await done(store.getAll(this.#range()))).filter((row) => row.shared && !row.sent);
      for (const row of rows.filter((row) => row.mechanism === undefined)) {
        const level = Math.floor((row.rating - table.low) / table.step + 0.5 + 1e-9);
        const report = draw(table, Math.min(Math.max(level, 0), table.weights.length - 1));
        store.put(Object.assign(row, { report, mechanism: table.name }));
      }
      return rows.map(({ user, item, report, mechanism }) => ({ user, item, report, mechanism }));
    });
    while (reports.length) await this.#send(reports.splice(0, 200));
  }

  /** A report that the service will never take is given up, or it would hold back the rest. */
  async #send(batch) {
    try {
      await this.#request("/v1/reports", { method: "POST", body: JSON.stringify(batch) });
      this.#onSend(batch);
    } catch (error) {
      if (error.status !== 422) throw error;
      if (batch.length > 1) for (const report of batch) await this.#send([report]);
    }
    await this.#transact(async (store) => {
      for (const { user, item } of batch) store.put({ ...(await done(store.get([user, item]))), sent: true });
    });
  }

  /** The true ratings on this device, as a Map from item. */
  async ratings() {
    return new Map((await this.#rows()).filter((row) => row.rating !== undefined).map((row) => [row.item, row.rating]));
  }

  /** `{rank, item, score, basis}` for the best items, ranked here. */
  async recommend({ n = 10, exclude = [], only } = {}) {
    const { model, outOfStock } = await (this.#model ?? this.refresh());
    const barred = new Set([...outOfStock, ...exclude.map(cleanId)]);
    const wanted = only && new Set(only.map(cleanId));
    return rank(model, await this.ratings(), n, (item) => !barred.has(item) && (!wanted || wanted.has(item)));
  }

  /** Fetch the model and the stock. The browser's cache keeps the model until the service has a new one. */
  refresh() {
    const earlier = this.#model;
    const parts = [this.#request("/v1/device-model"), this.#request("/v1/out-of-stock")];
    return (this.#model = Promise.all(parts)
      .then(async ([model, stock]) => ({ model: readModel(await model.arrayBuffer()), outOfStock: await stock.json() }))
      .catch((error) => {
        this.#model = earlier;
        throw error;
      }));
  }

  /** Erase this shopper at the service, and their true ratings here. Reports stay, so that none is ever redrawn. */
  async erase() {
    await this.#request(`/v1/shoppers?${new URLSearchParams({ user: this.#user })}`, { method: "DELETE" });
    await this.#transact(async (store) => {
      for (const { rating, ...row } of await done(store.getAll(this.#range()))) {
        if (row.mechanism === undefined) store.delete([row.user, row.item]);
        else store.put({ ...row, shared: false });
      }
    });
  }

  async #fetchTable() {
    const table = await (await this.#request(`/v1/mechanism?epsilon=${this.#epsilon}`)).json();
    table.weights = table.weights.map((row) => row.map(BigInt));
    checkTable(table, this.#epsilon);
    return table;
  }

  async #request(path, options = {}) {
    const token = typeof this.#token === "function" ? await this.#token() : this.#token;
    const headers = { Authorization: `Bearer ${token}`, ...(options.body && { "Content-Type": "application/json" }) };
    const response = await fetch(this.#url + path, { ...options, headers, credentials: "omit" });
    if (response.ok) return response;
    const { status } = response;
    throw Object.assign(new Error(`hushrec answered ${status}: ${await response.text()}`), { status });
  }

  #range() {
    return IDBKeyRange.bound([this.#user], [this.#user, []]);
  }

  #rows() {
    return this.#transact((store) => done(store.getAll(this.#range())));
  }

  /** Resolves once the change is on disk. */
  async #transact(work) {
    const transaction = (await (this.#database ??= openDatabase())).transaction("ratings", "readwrite", { durability: "strict" });
    const stored = new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
    return (await Promise.all([work(transaction.objectStore("ratings")), stored]))[0];
  }
}

const cleanId = (id) => String(id).trim().normalize("NFC");

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

function openDatabase() {
  navigator.storage?.persist?.();
  const request = indexedDB.open("hushrec", 1);
  request.onupgradeneeded = () => request.result.createObjectStore("ratings", { keyPath: ["user", "item"] });
  return done(request);
}

/** The table comes from the party that the noise protects against, so its epsilon is checked here. */
export function checkTable({ weights, bits, reports }, epsilon) {
  const whole = weights.every((row) => row.length === reports.length && row.reduce((a, b) => a + b) === 1n << BigInt(bits));
  const bounded = reports.every((_, column) => {
    const cells = weights.map((row) => Number(row[column]));
    return Math.min(...cells) > 0 && Math.log(Math.max(...cells) / Math.min(...cells)) <= epsilon + 1e-12;
  });
  if (!whole || !bounded) throw new Error(`The service's table does not give epsilon ${epsilon}.`);
}

/** A report with exactly the table's chances. */
export function draw({ weights, bits, reports }, level) {
  const bytes = crypto.getRandomValues(new Uint8Array(Math.ceil(bits / 8)));
  let left = BigInt.asUintN(bits, bytes.reduce((number, byte) => (number << 8n) | BigInt(byte), 0n));
  return reports[weights[level].findIndex((weight) => (left -= weight) < 0n)];
}

function readModel(buffer) {
  const start = 8 + Number(new DataView(buffer).getBigUint64(0, true));
  const parse = (bytes) => JSON.parse(new TextDecoder().decode(bytes));
  const { __metadata__: metadata, ...entries } = parse(buffer.slice(8, start));
  const { format, version } = JSON.parse(metadata.hushrec);
  if (format !== "hushrec-device-model" || version !== 1) throw new Error("The model is newer than this script.");
  const model = {};
  for (const [name, { dtype, shape, data_offsets: [first, last] }] of Object.entries(entries)) {
    const bytes = buffer.slice(start + first, start + last);
    if (name.endsWith(".json")) {
      model[name.slice(0, -5)] = parse(bytes);
    } else {
      const flat = dtype === "I32" ? new Int32Array(bytes) : new Float32Array(bytes);
      const rows = () => Array.from({ length: shape[0] }, (_, row) => flat.subarray(row * shape[1], (row + 1) * shape[1]));
      model[name] = shape.length === 2 ? rows() : flat;
    }
  }
  model.places = new Map(model.items.map((item, place) => [item, place]));
  return model;
}

function dot(one, other, from = 0) {
  let sum = 0;
  for (let k = from; k < one.length; k++) sum += one[k] * other[k];
  return sum;
}

function addTo(sum, vector, factor = 1) {
  for (let k = 0; k < sum.length; k++) sum[k] += factor * vector[k];
}

function rank(model, ratings, n, allowed) {
  const rated = [...ratings].filter(([item]) => model.places.has(item)).map(([item, rating]) => [model.places.get(item), rating]);
  const scores = rated.length ? personalScores(model, rated) : model.general_scores;
  const basis = rated.length ? "personal" : "popular";
  return [...model.items.keys()]
    .filter((place) => !ratings.has(model.items[place]) && allowed(model.items[place]))
    .sort((one, other) => scores[other] - scores[one] || one - other)
    .slice(0, n)
    .map((place, row) => ({ rank: row + 1, item: model.items[place], score: scores[place], basis }));
}

/** The chance of a pick times the chance of a liking: the sum in hushrec.models.auto.ranking. */
function personalScores(model, rated) {
  const summed = new Float64Array(model.sources[0].length);
  const links = new Float64Array(model.items.length);
  for (const [item] of rated) {
    addTo(summed, model.sources[item]);
    for (let link = model.link_starts[item]; link < model.link_starts[item + 1]; link++) {
      links[model.link_items[link]] += model.link_weights[link];
    }
  }
  const picks = links.map((link, item) => Math.max(link + dot(summed, model.targets[item]), 0) + model.popularity[item]);
  if (!model.tastes) return picks;
  const { mean, deviation, liked, slope, precision } = model.tastes;
  const taste = fitTaste(model, rated);
  return picks.map((pick, item) => {
    const vector = model.vectors[item];
    const lead = ((mean - liked) / deviation + taste[0] + vector[0] + dot(taste, vector, 1)) * slope * Math.sqrt(precision);
    return pick * (0.5 + (0.5 * lead) / Math.sqrt(1 + lead * lead));
  });
}

/** The posterior mean of this shopper's bias and factors. */
function fitTaste(model, rated) {
  const { mean, deviation, precision } = model.tastes;
  const [low, high] = model.scale;
  const expected = Float64Array.from(model.history_weights[0]);
  addTo(expected, model.history_weights[1], Math.log(rated.length));
  for (const [item] of rated) addTo(expected, model.history_vectors[item], 1 / Math.sqrt(rated.length));
  // Each row of the system ends in its right-hand side.
  const system = model.prior_precision.map((row) => Float64Array.of(...row, dot(row, expected)));
  for (const [item, rating] of rated) {
    const [bias, ...factors] = model.vectors[item];
    const terms = [1, ...factors, (1 + (4 * (rating - low)) / (high - low) - mean) / deviation - bias];
    system.forEach((row, k) => addTo(row, terms, precision * model.item_precisions[item] * terms[k]));
  }
  system.forEach((pivot, k) => system.forEach((row) => row !== pivot && addTo(row, pivot, -row[k] / pivot[k])));
  return system.map((row, k) => row.at(-1) / row[k]);
}
