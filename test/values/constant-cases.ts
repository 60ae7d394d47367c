// biome-ignore-all lint/complexity/noStaticOnlyClass: the cases cover code that users write
import { Level } from "./levels.ts";
import { equal, refuses, throughFile, travelled } from "./support.ts";

class Suit {
  static Hearts = new Suit("hearts");
  static Spades = new Suit("spades");
  static byName = new Map([["joker", new Suit("joker")]]);
  static Trump = Suit.Spades;
  constructor(name) {
    this.name = name;
  }
}

/** Members that their fields cannot tell apart, that hold functions, or that refer to each other. */
class Step {
  static Start = new Step();
  static Stop = new Step();
  static Double = Object.assign(new Step(), { apply: (n) => n * 2 });
  static Left = new Step();
  static Right = Object.assign(new Step(), { opposite: Step.Left });
  cost = 1;
}
Step.Left.opposite = Step.Right;

class Table {
  static Lead = new Suit("lead");
  static Empty = { seats: 0 };
  static Sizes = { Small: { seats: 2 } };
  static rows = [{ seats: 4 }];
  seats = 0;
}

const members = () => [
  ...[Suit.Hearts, Suit.Spades, Suit.byName.get("joker")],
  ...[Step.Start, Step.Stop, Step.Double, Step.Left, Step.Right],
  ...[Table.Lead, Table.Empty, Table.Sizes.Small],
];
const placeOf = (member) => members().indexOf(member);
const places = members().map((_, index) => index);

export const constantCases = {
  async "a class's static members keep their identity, from the driver or from a task"(sc) {
    for (const rdd of [sc.parallelize(members(), 2), sc.parallelize(places, 2).map((index) => members()[index])]) {
      const nested = travelled(rdd.map((member) => ({ inner: [member] })));
      equal(await nested.map(({ inner }) => placeOf(inner[0])).collect(), places);
      equal((await travelled(rdd).collect()).map(placeOf), places);
      equal((await throughFile(sc, rdd)).map(placeOf), places);
      const counts = await rdd.union(rdd).countByValue();
      equal(
        members().map((member) => counts.get(member)),
        places.map(() => 2),
      );
    }
  },

  async "a capitalised marker keeps its identity if the program compares it"(sc) {
    const [USD, EUR] = [{ code: "USD" }, { code: "EUR" }];
    const rows = travelled(sc.range(5).map((n) => ({ currency: n < 2 ? USD : EUR })));
    equal(await rows.filter((row) => new Set([EUR]).has(row.currency)).count(), 3);
    equal((await rows.collect()).filter((row) => row.currency === USD).length, 2);
  },

  async "a static member keeps its identity as a zero, a broadcast and a key to look up"(sc) {
    for (const [place, member] of members().entries()) {
      const shared = sc.broadcast({ member });
      const one = sc.parallelize([0], 1);
      const byZero = one
        .keyBy(String)
        .aggregateByKey(
          member,
          (zero) => zero,
          (a) => a,
        )
        .values();
      const pairs = sc.parallelize(members(), 2).zipWithIndex();
      const found = [
        byZero.map(placeOf).first(),
        one.map(() => placeOf(shared.value.member)).first(),
        pairs.lookup(member),
      ];
      equal(await Promise.all(found), [place, place, [place]]);
    }
  },

  async "an equal instance is the same key as a static member, but not that member"(sc) {
    const hearts = sc.parallelize([Suit.Hearts, new Suit("hearts")], 2);
    equal(await travelled(hearts).map(placeOf).collect(), [0, -1]);
    equal(await hearts.distinct().count(), 1);
  },

  async "so do the members of a plain object that the program compares as an enum"(sc) {
    const Shape = Object.freeze({ Round: { sides: 0 }, Square: { sides: 4 }, Box: { sides: 4 } });
    const shapes = [Shape.Round, Shape.Square, Shape.Box, { sides: 0 }];
    const nameOf = (shape) => {
      switch (shape) {
        case Shape.Round:
          return "round";
        case Shape.Square:
          return "square";
        default:
          return Object.values(Shape).includes(shape) ? "box" : "other";
      }
    };
    const stored = travelled(sc.parallelize(shapes, 2));
    equal(await stored.map((shape) => nameOf(shape)).collect(), shapes.map(nameOf));
    equal((await stored.collect()).map(nameOf), shapes.map(nameOf));
    equal((await throughFile(sc, stored)).map(nameOf), shapes.map(nameOf));
    const levels = travelled(sc.range(3).map((n) => ({ level: n > 0 ? Level.high : Level.low })));
    equal(await levels.filter((row) => row.level === Level.high).count(), 2);
  },

  async "a member keeps its identity when its class's statics change, or the comparison is refused"(sc) {
    class Color {
      static Red = new Color("red");
      static Blue = new Color("blue");
      static uses = 0;
      static isRed(color) {
        return color === Color.Red;
      }
      constructor(name) {
        this.name = name;
      }
    }
    const stored = sc.parallelize([Color.Red, Color.Blue], 1);
    const made = sc.range(2).map((n) => (n === 0 ? Color.Red : Color.Blue));
    const shuffled = made.repartition(1);
    const changes = [() => Color.uses++, () => Object.assign(Color.Red, { name: "scarlet" })];
    for (const change of changes) {
      change();
      for (const colors of [stored, shuffled]) {
        equal(await colors.map((color) => color === Color.Red && color.name).collect(), [Color.Red.name, false]);
        equal(await colors.map((color) => Color.isRed(color)).collect(), [true, false]);
        equal((await colors.collect()).map(Color.isRed), [true, false]);
      }
      await refuses(made.filter((color) => color === Color.Red).count(), /`Color` changed between two operators/);
      await refuses(made.filter((color) => Color.isRed(color)).count(), /`Color` changed between two operators/);
    }
    Color.Blue = new Color("blue");
    equal(await stored.filter((color) => color === Color.Blue).count(), 0);
  },

  async "versions of a class that compares nothing run together"(sc) {
    class Model {
      static state = { round: 0 };
    }
    let rounds = sc.parallelize([""]);
    for (; Model.state.round < 3; Model.state.round++) rounds = rounds.map((text) => text + Model.state.round);
    equal(await rounds.collect(), ["012"]);
  },

  async "a plain static member keeps its identity in a function that does not name its class"(sc) {
    class Shelf {
      static Empty = { books: 0 };
    }
    const empty = Shelf.Empty;
    const shelves = travelled(sc.range(2).map(() => empty));
    equal(await shelves.map((shelf) => shelf === empty).collect(), [true, true]);
  },

  async "rows in a static array are copies, which a function may change"(sc) {
    const seats = sc.parallelize(Table.rows).map((row) => ++row.seats);
    equal([await seats.collect(), Table.rows], [[5], [{ seats: 4 }]]);
  },

  async "a record keeps the value that a static member had, once that is replaced"(sc) {
    class Rate {
      static current = new Rate(1);
      constructor(value) {
        this.value = value;
      }
    }
    const before = sc.parallelize([Rate.current]);
    Rate.current = new Rate(2);
    const after = sc.parallelize([Rate.current]);
    const [old, current] = await before.union(after).collect();
    equal([old.value, current === Rate.current], [1, true]);
  },
};
