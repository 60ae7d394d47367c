// biome-ignore-all lint/style/noNonNullAssertion: the cases cover code that users write
// biome-ignore-all lint/complexity/noStaticOnlyClass: the cases cover code that users write
// biome-ignore-all lint/correctness/noUnusedPrivateClassMembers: the cases cover code that users write
// biome-ignore-all lint/suspicious/noFunctionAssign: the cases cover code that users write
import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { Socket } from "node:net";
import { open, ship } from "../../src/index.ts";
import * as helpers from "../fixtures/helpers.ts";
import { changes, equal, refused, same } from "../support/checks.ts";
import { asRecord } from "../support/remote.ts";

export const refusalCases = {
  async "what cannot travel is named"() {
    const socket = new Socket();
    refused(() => socket.write("x"), "socket", /Socket/, /refusals\.ts:\d+/, /executorLocal/);
    const services = { db: [{ link: new EventEmitter() }] };
    refused(() => services.db, "services", /services\.db\[0\]\.link/);
    const { pending } = helpers;
    const helper = () => pending;
    refused(() => helper(), "pending", /Await/);
    const proxy = new Proxy({ a: 1 }, {});
    refused(() => proxy.a, "proxy", /Proxy.*plain copy/);
    const revoked = Proxy.revocable({}, {});
    revoked.revoke();
    refused(() => revoked.proxy, "revoked", /Proxy/);
    const memo = new WeakMap();
    refused((x) => memo.get(x), "memo", /WeakMap/);
    const shared = new Int32Array(new SharedArrayBuffer(64));
    refused(() => shared[0], "shared", /SharedArrayBuffer/);
    const iterator = [1].values();
    refused(() => iterator.next(), "iterator", /Gather its items/);
    const timer = setTimeout(() => {});
    if (typeof timer === "object") refused(() => timer.ref(), "timer");
    const vault = new (class Vault {
      #key = 1;
      open() {
        return this.#key;
      }
    })();
    refused(() => vault.open(), "vault", /#private.*registerType/);
    refused(() => later, "later", /not initialised/);
    const later = 1;
    // biome-ignore lint/security/noGlobalEval: what is tested
    refused((text) => eval(text), "eval");
    refused([1, { deep: socket }], "value[1].deep");
  },

  async "comparing a record with a captured object by identity is refused"(thread) {
    const nothing = { kind: "none" };
    refused((x) => x !== nothing, "nothing", /identity/);
    refused(([, value]) => nothing === value.best, "nothing", /identity/);
    const kinds = { none: nothing, count: 1 };
    refused((x) => x === kinds.none, "kinds", /kinds\.none/);
    const isNone = (x) => {
      switch (x) {
        case nothing:
          return true;
      }
    };
    refused(isNone, "nothing");
    const [list, set, map] = [[nothing], new Set([[1, 2]]), new Map([[new Date(0), 1]])];
    refused((x) => list.includes(x), "list", /objects in/);
    refused((x) => set.has(x.key), "set");
    refused(([day]) => map.get(day), "map");
    refused((x) => new Set([nothing]).has(x), "nothing");
    refused((x) => new Map([[nothing, 1]]).get(x), "nothing");
    refused((x) => [0, nothing].some((item) => item === x), "nothing");
    refused((x) => {
      const options = { wanted: nothing };
      return x === options.wanted;
    }, "nothing");
    await same(thread, (x) => new Map([[0, nothing]]).get(x), 0);
    const mixed = new Set([nothing, 1]);
    await same(thread, (x) => [x === kinds.count, mixed.has(x), list.map((item) => list.indexOf(item))], 1);
    const find = (x) => (x > 0 ? x : nothing);
    const limit = 1;
    await same(thread, (x) => [find(x) === nothing, x === limit], 0);
  },

  async "so is any other way to write that comparison"(thread) {
    const kinds = { a: { name: "a" }, b: { name: "b" } };
    const is = (a, b) => a === b;
    const viaAlias = (x) => {
      const { a } = kinds;
      return x === a;
    };
    const viaLoop = (x) => {
      for (const kind of Object.values(kinds)) if (kind === x.kind) return true;
    };
    const tests = [
      (x) => Object.is(x, kinds.a),
      (x) => [kinds.a, kinds.b].includes(x),
      (x) => Object.values(kinds).some((kind) => kind === x),
      (x) => kinds[x.name] === x.kind,
      (x) => is(x, kinds.a),
    ];
    for (const test of [...tests, viaAlias, viaLoop]) refused(test, "kinds", /identity/);
    const marker = () => kinds.a;
    refused((x) => x === marker(), "marker", /`marker\(\)` by identity/);
    function pick(first) {
      const other = kinds.b;
      if (first) return kinds.a;
      return first === 0 ? null : other;
    }
    function pickLater(first) {
      let picked = null;
      if (first) picked = kinds.a;
      return picked;
    }
    class Picker {
      static first() {
        return kinds.a;
      }
      isFirst(x) {
        return x === kinds.a;
      }
    }
    const picker = new Picker();
    refused((x) => x === Picker.first(), "Picker", /identity/);
    refused((x) => picker.isFirst(x), "kinds", /identity/);
    await same(thread, () => picker.isFirst(Picker.first()));
    refused((x) => new Picker().isFirst(x), "kinds", /identity/);
    const holder = {
      marker: kinds.a,
      name: "a",
      is(x) {
        return x === this.marker;
      },
      isNot(x) {
        return !this.is(x);
      },
      marked() {
        return this.marker;
      },
    };
    const named = { ...holder, marker: "a" };
    refused((x) => holder.is(x), "this", /`this.marker` by identity/);
    refused((x) => named.isNot(x) && holder.isNot(x), "this", /identity/);
    refused((x) => x === holder.marked(), "holder", /identity/);
    await same(thread, (x) => named.is(x) || x === named.marked());
    const isAmong = (list, x) => list.includes(x);
    refused((x) => isAmong([kinds.a, kinds.b], x), "kinds", /identity/);
    await same(thread, (x) => isAmong([holder.name], x));
    const from = (table, key) => table[key];
    refused((x) => x === pick(true), "pick", /identity/);
    refused((x) => x === pickLater(true), "pickLater", /identity/);
    refused((x) => x === from(kinds, "a"), "kinds", /identity/);
    refused((x) => x.kind === (x.first ? kinds.a : kinds.b), "kinds", /identity/);
    refused((x) => x.all.includes(kinds.a), "kinds", /identity/);
    await same(thread, (x) => [x === pick(true).name, x === from(kinds, "a").name], "a");
    const byName = (x) => [
      Object.values(kinds).find((kind) => kind.name === x),
      is(x, kinds.a.name),
      kinds[x] === undefined,
    ];
    await same(thread, byName, "a");
  },

  async "assignment to a captured variable is refused"(thread) {
    let total = 0;
    refused((x) => (total += x), "total", /accumulator/);
    refused((x) => ([total] = x), "total");
    refused((x) => ({ total = 1 } = x), "total");
    const bump = (really) => {
      try {
        if (really) ({ total } = { total: 1 });
      } catch {}
      return total;
    };
    equal(await thread.call(() => bump(false)), 0);
    await changes(thread, () => bump(true), "total");
    class Ticket {
      static #next = 0;
      static take() {
        return Ticket.#next++;
      }
    }
    await changes(thread, () => Ticket.take(), "Ticket.#next");
  },

  async "mutation of a captured value is reported"(thread) {
    const seen = [];
    const counts = new Map([["a", { n: 1 }]]);
    const weights = new Float64Array(100);
    const state = { n: 0, nested: { list: [2, 1] } };
    const date = new Date(0);
    await changes(thread, () => seen.push(1), "seen");
    await changes(thread, () => counts.set("a", 1).size, "counts");
    await changes(thread, () => counts.get("a").n++, "counts");
    await changes(thread, () => (weights[99] = 1), "weights");
    await changes(thread, () => new Uint8Array(weights.buffer).fill(1).length, "weights");
    await changes(thread, () => state.n++, "state");
    await changes(thread, () => delete state.n, "state");
    await changes(thread, () => state.nested.list.sort(), "state");
    await changes(thread, () => date.setTime(1), "date");
    const read = () => seen.length;
    await changes(thread, () => read() + seen.push(1), "seen");
    const pattern = /a/g;
    equal(await thread.call(() => pattern.test("aa")), true);
  },

  async "a class that a task changed is not used again"(thread) {
    class Tally {
      static n = 0;
      bump() {
        return Tally.n++;
      }
    }
    await changes(thread, () => Tally.n++, "Tally");
    equal(await thread.call(() => Tally.n), 0);
    await assert.rejects(
      thread.call((tally) => tally.bump(), asRecord(new Tally())),
      { variable: "Tally" },
    );
    equal(await thread.call(() => Tally.n), 0);
  },

  async "an operator's own arguments may be changed"() {
    const zero = { list: [] };
    const { value, assertUnchanged } = open(ship([zero, () => zero.list.length]).shipment);
    value[0].list.push(1);
    assertUnchanged();
    equal([value[1](), zero.list], [0, []]);
  },

  async "data that is opened under a name is watched too"() {
    for (const size of [3, 200_000]) {
      const { value, assertUnchanged } = open(ship({ rows: new Array(size).fill(0) }).shipment, "table");
      assertUnchanged();
      value.rows[2] = 1;
      assert.throws(assertUnchanged, { variable: "table" });
    }
  },

  async "a large capture is compared less and less often, if the code is proven to change nothing"() {
    const table = Array.from({ length: 200_000 }, () => ({ n: 0 }));
    const unnoticedAtThird = (fn) => {
      const { value, assertUnchanged } = open(ship(fn).shipment);
      assertUnchanged();
      assertUnchanged();
      value().n++;
      try {
        assertUnchanged();
      } catch {
        return false;
      }
      assert.throws(assertUnchanged, { variable: "table" });
      return true;
    };
    const changer = () => {
      const row = table.at(0);
      row.n += 0;
      return row;
    };
    const touch = (row) => Object.assign(row, {});
    equal([() => table[0], changer, () => touch(table[0])].map(unnoticedAtThird), [true, false, false]);
  },
};
