// Writes random programs over the tables of tables.ts. A shape gives each field's type, so that most of them succeed.
import { CONSTANTS, TABLE_KINDS, TABLE_SHAPE } from "./tables.ts";

const SPREAD = ["variance", "stdev", "sampleVariance", "sampleStdev"].map(
  (name) => `${name}: all.${name}.toPrecision(10)`,
);

const isStruct = (type) => typeof type === "object" && !Array.isArray(type);

export class Program {
  declarations = [];
  names = 0;

  constructor(random) {
    this.random = random;
  }

  name(prefix) {
    return `${prefix}${this.names++}`;
  }

  /** Declares a value outside the callbacks, which then capture it. */
  captured(code) {
    const name = this.name("captured");
    this.declarations.push(`const ${name} = ${code};`);
    return name;
  }

  /** A way to read some field of a record, and its type. */
  field(record, shape, wanted = (type) => typeof type === "string") {
    const { pick, chance, any } = this.random;
    const paths = (within) =>
      Object.entries(within).flatMap(([name, type]) => [
        ...(wanted(type) ? [[[name], type]] : []),
        ...(isStruct(type) ? paths(type).map(([path, inner]) => [[name, ...path], inner]) : []),
      ]);
    const all = paths(shape);
    if (all.length === 0) return [`${record}.absent`, "number"];
    const [path, type] = pick(all);
    const dot = (depth) => (depth > 0 ? (chance(0.93) ? "?." : ".") : chance(0.1) ? "?." : ".");
    const dotted = (name) => name + path.map((step, depth) => dot(depth) + step).join("");
    const [first, ...rest] = path;
    const tail = rest.map((step) => `?.${step}`).join("");
    if (chance(0.7)) return [dotted(record), type];
    const code = any(
      () => `${this.captured(`(it) => ${dotted("it")}`)}(${record})`,
      () => `${this.captured(`function ({ ${first}: it }) { const alias = it; return alias${tail}; }`)}(${record})`,
      () => `${this.captured("(it, name) => it[name]")}(${record}, "${first}")${tail}`,
      () => `${record}[${this.captured(`{ name: "${first}" }`)}.name]${tail}`,
      () => `({ ...${record}, other: 1 }).${first}${tail}`,
      () => `(({ absent, ...rest }) => rest.${first})(${record})${tail}`,
      () => `${this.captured(`{ name: "${first}", of(it) { return it[this.name]; } }`)}.of(${record})${tail}`,
      () => `[${record}].map((it) => it.${first})[0]${tail}`,
      () => `(() => { let it = {}; for (const one of [${record}]) it = one; return it.${first}; })()${tail}`,
      () => `(() => { const box = { it: {} }; box.it = ${record}; return box.it.${first}; })()${tail}`,
      () =>
        `(() => { let a = {}, b = {}, c = {}, d = {}, e = {}; for (let i = 0; i < 6; i++) { a = b; b = c; c = d; d = e; e = ${record}; } return a.${first}; })()${tail}`,
      () =>
        `${this.captured(`function down(it, n) { return n > 0 ? down(it, n - 1) : it.${first}; }`)}(${record}, 2)${tail}`,
      () => `({ it: ${record}, get it2() { return this.it.${first}; } }).it2${tail}`,
    );
    return [code, type];
  }

  constant(type) {
    const { pick, chance } = this.random;
    const code = pick(CONSTANTS[type]);
    return chance(0.4) ? this.captured(code) : code;
  }

  condition(record, shape, depth = 2) {
    const { pick, chance, any } = this.random;
    const inner = () => this.condition(record, shape, depth - 1);
    if (depth > 0 && chance(0.5)) {
      return any(
        () => `(${inner()} && ${inner()})`,
        () => `(${inner()} && ${inner()})`,
        () => `(${inner()} || ${inner()})`,
        () => `!(${inner()})`,
        () => `(${inner()} ? ${inner()} : ${inner()})`,
        () => `(() => { if (${inner()}) return false; return ${inner()}; })()`,
        () => `(() => { try { return ${inner()}; } catch { return true; } })()`,
      );
    }
    const [field, type] = this.field(record, shape);
    const constant = () => this.constant(type);
    const anyConstant = () => this.constant(chance(0.8) ? type : pick(Object.keys(CONSTANTS)));
    const order = () => pick(["<", "<=", ">", ">="]);
    const ofType = {
      string: [
        () => `${field}${pick([".", "?.", "?."])}startsWith(${constant()})`,
        () => `${field}?.toUpperCase() === "A"`,
        () => `${field}?.length > 1`,
      ],
      date: [
        () => `${field}?.getTime() ${order()} ${constant()}.getTime()`,
        () => `${field}?.getUTCDate() > 3`,
        () => `${field}?.toISOString().slice(0, 10) > "2024-01-04"`,
      ],
      number: [() => `${field} * 2 ${order()} ${constant()}`, () => `Math.abs(${field}) > 2`],
      bigint: [() => `Number(${field}) === 3`, () => (chance(0.3) ? `${field} + 1 > 3` : `${field} > 3`)],
    };
    return any(
      () => `${field} ${order()} ${anyConstant()}`,
      () => `${field} ${order()} ${constant()}`,
      () => `${anyConstant()} ${order()} ${field}`,
      () => `${field} ${pick(["===", "===", "!=="])} ${chance(0.97) ? constant() : anyConstant()}`,
      () => `${field} ${pick(["==", "!="])} ${anyConstant()}`,
      () => `${field} ${pick(["===", "!==", "==", "!="])} ${pick(["null", "undefined"])}`,
      () => `${pick(["", "!", "!!"])}${field}`,
      () => `(${field} ${pick(["??", "||"])} ${constant()}) ${order()} ${constant()}`,
      () => `typeof ${field} === "${pick(["string", "number", "object", "bigint"])}"`,
      () => `[${constant()}, ${constant()}].includes(${field})`,
      () => `${this.captured(`new Set([${pick(CONSTANTS[type])}, null])`)}.has(${field})`,
      () => `Number(${field}) ${order()} ${this.constant("number")}`,
      () => `"${pick(Object.keys(TABLE_SHAPE))}" in ${record}`,
      () =>
        `(() => { switch (${field}) { case ${constant()}: case ${constant()}: return true; default: return false; } })()`,
      ...(ofType[type] ?? []),
    );
  }

  /** An expression and its type. */
  value(record, shape) {
    const { any } = this.random;
    const field = () => this.field(record, shape);
    return any(
      field,
      field,
      () => this.field(record, shape, () => true),
      () => [this.number(record, shape), "number"],
      () => [`\`\${${field()[0]}}!\``, "string"],
      () => [`\`\${${field()[0]}}-\${${field()[0]}}\``, "string"],
      () => [`Boolean(${this.condition(record, shape, 0)})`, "boolean"],
    );
  }

  number(record, shape) {
    const [list, type] = this.field(record, shape, Array.isArray);
    const of = (name) => `(Number(${this.field(name, type[0])[0]}) || 0)`;
    if (!Array.isArray(type) || this.random.chance(0.5)) {
      // Most text gives 0, as a field that was left out does.
      const wanted = this.random.chance(0.6) ? (kind) => kind === "number" : undefined;
      return `(Number(${this.field(record, shape, wanted)[0]}) || 0)`;
    }
    return this.random.any(
      () => `(${list}?.length ?? 0)`,
      () => `(${list} ?? []).reduce((sum, item) => sum + ${of("item")}, 0)`,
      () => `(${list} ?? []).filter((item) => ${this.condition("item", type[0], 0)}).length`,
      () => `Math.max(0, ...(${list} ?? []).map((item) => ${of("item")}))`,
      () =>
        `((all) => { let sum = 0; for (let i = 0; i < all.length; i++) sum += ${of("all[i]")}; return sum; })(${list} ?? [])`,
      () => `((all) => { all.reverse(); return ${of("(all[0] ?? {})")}; })(${list} ?? [])`,
      () =>
        `((all) => { all.sort((a, b) => ${of("a")} - ${of("b")}); return ${of("(all[0] ?? {})")}; })(${list} ?? [])`,
    );
  }

  /** The body of a function that makes a record of another, and the new record's shape. */
  made(record, shape) {
    const { below, chance, pick, any } = this.random;
    const literal = () => {
      const fields = Array.from({ length: 1 + below(3) }, () => [
        chance(0.4) ? pick(Object.keys(TABLE_SHAPE)) : this.name("f"),
        ...this.value(record, shape),
      ]);
      const code = fields.map(([name, value]) => `${name}: ${value}`).join(", ");
      return [code, Object.fromEntries(fields.map(([name, , type]) => [name, type]))];
    };
    const [code, own] = literal();
    const [first] = Object.keys(shape).length > 0 ? [pick(Object.keys(shape))] : ["absent"];
    const { [first]: _, ...rest } = shape;
    const [value, type] = this.value(record, shape);
    return any(
      () => [`({ ${code} })`, own],
      () => [`({ ${code} })`, own],
      () => [`({ ...${record}, ${code} })`, { ...shape, ...own }],
      () => [`({ ${code}, ...${record} })`, { ...own, ...shape }],
      () => [`({ inner: ${record}, ${code} })`, { inner: shape, ...own }],
      () => [`(({ ${first}, ...rest }) => rest)(${record})`, rest],
      () => [`(${this.condition(record, shape, 0)} ? ${record} : { ...${record}, ${first}: null })`, shape],
      () => [`((it) => { it.${first} = ${value}; return it; })(${record})`, { ...shape, [first]: type }],
      () => [`Object.assign(${record}, { ${code} })`, { ...shape, ...own }],
      () => [`({ count: Object.keys(${record}).length, ${code} })`, { count: "number", ...own }],
    );
  }

  key(record, shape) {
    const simple = (type) => /^(string|boolean|bigint)$/.test(type);
    const field = () => this.field(record, shape, simple)[0];
    return this.random.any(field, field, () => `[${field()}, ${field()}]`);
  }

  keyed([code, shape]) {
    const [made, own] = this.made("row", shape);
    return this.random.any(
      () => [`${code}\n.keyBy((row) => ${this.key("row", shape)})`, shape],
      () => [`${code}\n.map((row) => [${this.key("row", shape)}, ${made}])`, own],
      () => [`${code}\n.keyBy((row) => ${this.key("row", shape)}).mapValues((row) => ${made})`, own],
      () => [
        `${code}\n.keyBy((row) => ${this.key("row", shape)}).filter(([, row]) => ${this.condition("row", shape, 1)})`,
        shape,
      ],
    );
  }

  shuffled(dataset) {
    const { pick, any } = this.random;
    const [code, shape] = this.keyed(dataset);
    const number = (name) => this.number(name, shape);
    const other = () => this.keyed(this.steps(this.table(), 1));
    return any(
      () => [`${code}.reduceByKey((a, b) => (${number("a")} > ${number("b")} ? a : b)).values()`, shape],
      () => {
        const [field] = this.field("@", shape);
        const [a, b] = ["a", "b"].map((name) => field.replaceAll("@", name));
        return [`${code}.reduceByKey((a, b) => (${a} ${pick([">", "<=", "==="])} ${b} ? a : b)).values()`, shape];
      },
      () => {
        const summed = `({ ...b, sum: ${number("a")} + ${number("b")} })`;
        return [
          `${code}.reduceByKey((a, b) => ${summed}).values().map((row) => ({ sum: row?.sum }))`,
          { sum: "number" },
        ];
      },
      () => [`${code}.reduceByKey((a, b) => ({ ...a, last: b })).values()`, { ...shape, last: shape }],
      () => {
        const [first, second] = [pick(Object.keys(shape)), pick(Object.keys(shape))];
        if (!first) return [`${code}.values()`, shape];
        const merged = `({ ...b, ${first}: a.${second}, ${second}: b.${first} })`;
        return [`${code}.reduceByKey((a, b) => ${merged}, 2).values()`, shape];
      },
      () => [
        `${code}.aggregateByKey({ n: 0 }, (all, row) => ({ n: all.n + ${number("row")}, row }), (a, b) => ({ ...b, n: a.n + b.n })).values()`,
        { n: "number", row: shape },
      ],
      () => [
        `${code}.combineByKey((row) => ({ row, n: 1 }), (all, row) => { all.n += ${number("row")}; return all; }, (a, b) => ({ row: b.row, n: a.n + b.n })).values()`,
        { n: "number", row: shape },
      ],
      () => [`${code}.groupByKey().map(([key, rows]) => ({ key, rows }))`, { rows: [shape] }],
      () => [`${code}.groupByKey(3).flatMap(([, rows]) => rows.slice(0, 2))`, shape],
      () => [`${code}.groupByKey().mapValues((rows) => rows.at(-1)).values()`, shape],
      () => [
        `${code}${pick(["", ".partitionBy(2)"])}.topByKey(2, (row) => ${number("row")}).map(([key, rows]) => ({ key, rows }))`,
        { rows: [shape] },
      ],
      () => {
        const [right, its] = other();
        const join = pick(["join", "join", "leftOuterJoin", "rightOuterJoin", "fullOuterJoin", "broadcastJoin"]);
        const few = `${right}.reduceByKey((a) => a)`;
        return [`${code}.${join}(${few}).map(([, [left, right]]) => ({ left, right }))`, { left: shape, right: its }];
      },
      () => {
        const [right, its] = other();
        const shapes = { left: [shape], right: [its] };
        return [`${code}.cogroup(${right}).map(([, [left, right]]) => ({ left, right }))`, shapes];
      },
      () => [`${code}.subtractByKey(${other()[0]}).values()`, shape],
      () => [`${code}.partitionBy(2).values()`, shape],
      () => [`${dataset[0]}.sortBy((row) => ${this.number("row", dataset[1])}, true, 2)`, dataset[1]],
      () => [`${dataset[0]}.repartition(2)`, dataset[1]],
    );
  }

  step([code, shape]) {
    const { any, chance } = this.random;
    const filter = () => [`${code}\n.filter((row) => ${this.condition("row", shape)})`, shape];
    const map = () => {
      const [made, own] = this.made("row", shape);
      return [`${code}\n.map((row) => ${made})`, own];
    };
    if (chance(0.6)) return any(filter, filter, map);
    return any(
      () => this.shuffled([code, shape]),
      () => this.shuffled([code, shape]),
      () => this.shuffled([code, shape]),
      () => this.shuffled([code, shape]),
      () => [`${code}\n.map((row) => { seen.add(1); return row; })`, shape],
      () => [`${code}\n.filter((row) => { seen.add(1); return ${this.condition("row", shape)}; })`, shape],
      () => [
        `${code}\n.map((row) => { if (${this.condition("row", shape, 0)} && ${this.condition("row", shape, 0)}) throw new Error("refused"); return row; })`,
        shape,
      ],
      () => [`${code}\n.flatMap((row) => (${this.condition("row", shape)} ? [row, { ...row }] : []))`, shape],
      () => {
        const [list, type] = this.field("row", shape, Array.isArray);
        if (!Array.isArray(type)) return filter();
        const each = `(${list} ?? []).map((item) => ({ item, row }))`;
        return [`${code}\n.flatMap((row) => ${each})`, { item: type[0], row: shape }];
      },
      () => [
        `${code}\n.mapPartitions(function* (rows) { for (const row of rows) if (${this.condition("row", shape, 0)}) yield row; })`,
        shape,
      ],
      () => [`${code}.zipWithIndex().map(([row, index]) => ({ ...row, index }))`, { ...shape, index: "number" }],
      () => [`${code}.sample(false, 0.6, 7)`, shape],
      () => [`${code}.glom().map((rows) => ({ rows }))`, { rows: [shape] }],
      () => [`${code}.coalesce(2)`, shape],
      () => [`kept(${code})`, shape],
      () => {
        const shared = this.captured(code);
        const side = () => `${shared}.filter((row) => ${this.condition("row", shape, 1)})`;
        return [`${side()}.union(${side()})`, shape];
      },
    );
  }

  steps(start, most) {
    let dataset = start;
    for (let count = this.random.below(most + 1); count > 0; count--) dataset = this.step(dataset);
    return dataset;
  }

  table() {
    const [kind, shape] = this.random.pick(Object.entries(TABLE_KINDS));
    return [`table("${kind}")`, shape];
  }

  action(dataset) {
    // A step after a shuffle often needs whole records, which would hide what the shuffle left out.
    const [code, shape] = this.random.chance(0.2) ? this.shuffled(dataset) : this.steps(dataset, 2);
    const numbers = () => `${code}.map((row) => ${this.number("row", shape)})`;
    const values = () => `${code}.map((row) => ${this.value("row", shape)[0]})`;
    return this.random.any(
      () => `${code}.count()`,
      () => `${code}.collect()`,
      () => `${values()}.collect()`,
      () => `${values()}.collect()`,
      () => `${values()}.glom().collect()`,
      () => `${values()}.take(3)`,
      () => `${code}.${this.random.pick(["top", "takeOrdered"])}(2, (row) => ${this.field("row", shape)[0]})`,
      () => `${code}.map((row) => ${this.field("row", shape)[0]}).countByValue()`,
      // An adapted stage may group the numbers otherwise, which moves the last digits of their spread.
      () => `${numbers()}.stats().then((all) => ({ ...all, ${SPREAD} }))`,
      () => `${numbers()}.sum()`,
      () => `${code}.aggregate(0, (sum, row) => sum + ${this.number("row", shape)}, (a, b) => a + b)`,
      () => `${code}.keyBy((row) => ${this.key("row", shape)}).countByKey()`,
      () => `${code}.foreach((row) => seen.add(${this.number("row", shape)} > 2 ? 1 : 0))`,
      () => (this.random.chance(0.2) ? `${code}.values().count()` : `${code}.getNumPartitions()`),
    );
  }

  /** Records that a cache or a shuffle keeps from one action to the next, perhaps after an effect. */
  kept() {
    const { chance, pick } = this.random;
    const [table, shape] = this.table();
    const code = chance(0.4) ? `${table}.map((row) => { seen.add(1); return row; })` : table;
    return [pick([`kept(${code})`, `${code}.repartition(2)`, `${code}.repartition(1)`]), shape];
  }

  /** A function that gives one or two actions on the same dataset. */
  write() {
    const [code, shape] = this.random.chance(0.3) ? this.kept() : this.steps(this.table(), 3);
    const shared = [this.captured(code), shape];
    const actions = Array.from({ length: 1 + this.random.below(2) }, () => `() => ${this.action(shared)}`);
    return `({ table, seen, kept }) => {\n${this.declarations.join("\n")}\nreturn [\n${actions.join(",\n")}];\n}`;
  }
}
