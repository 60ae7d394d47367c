import { equal, throughFile, travelled } from "./support.ts";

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
