// biome-ignore-all lint/style/noNonNullAssertion: the cases cover code that users write
// biome-ignore-all lint/complexity/noStaticOnlyClass: the cases cover code that users write
// biome-ignore-all lint/correctness/noUnusedPrivateClassMembers: the cases cover code that users write
// biome-ignore-all lint/suspicious/noFunctionAssign: the cases cover code that users write
import assert from "node:assert/strict";
import { Socket } from "node:net";
import * as YAML from "yaml";
import { classIdOf, open, prototypeOf, ship, shipAs, UnshippableError } from "../../src/index.ts";
import { equal, same } from "../support/checks.ts";
import { asRecord } from "../support/remote.ts";

export const classCases = {
  async "classes keep inheritance, statics and later additions, and their definitions do not run again"(thread) {
    let definitions = 0;
    const key = Symbol("key");
    const mixin = (Base) =>
      class extends Base {
        mixed() {
          return "mixed";
        }
      };
    class Shape {
      static created = ++definitions;
      static #origin = new Shape(0);
      static {
        definitions++;
      }
      static origin() {
        return Shape.#origin;
      }
      constructor(size) {
        this.size = size;
      }
      get double() {
        return this.size * 2;
      }
      [key]() {
        return "keyed";
      }
    }
    class Circle extends mixin(Shape) {
      get double() {
        return super.double + 1;
      }
    }
    Circle.prototype.added = function () {
      return this.size;
    };
    const circle = new Circle(2);
    await same(thread, () => [
      [circle instanceof Shape, circle.double, circle.added(), circle.mixed(), circle[key](), Circle.name],
      [Circle.created, Shape.origin() instanceof Shape, new Circle(4).double],
    ]);
    equal(definitions, 2);
  },

  async "constructor functions, and subclasses of built-ins"(thread) {
    function Animal(name) {
      this.name = name;
    }
    Animal.prototype.greet = function () {
      return `I am ${this.name}`;
    };
    function Dog(name) {
      Animal.call(this, name);
    }
    Dog.prototype = Object.create(Animal.prototype);
    class Puppy extends Dog {}
    class Counts extends Map {
      total() {
        return [...this.values()].reduce((a, b) => a + b);
      }
    }
    class Failure extends TypeError {}
    const [rex, counts] = [new Dog("Rex"), new Counts([["a", 2]])];
    await same(thread, () => [
      rex.greet(),
      rex instanceof Dog,
      new Puppy("Bo").greet(),
      counts.total(),
      new Failure("x") instanceof TypeError,
    ]);
    function Marker() {}
    equal(await thread.call((marker) => marker instanceof Marker, asRecord(new Marker())), true);
    equal(await thread.call((dog) => dog instanceof Animal && dog.greet(), asRecord(rex)), "I am Rex");
  },

  async "a thread has one copy of a class, for closures and records alike"(thread) {
    const NOTHING = {};
    class Point {
      static ORIGIN = new Point(0);
      constructor(x) {
        this.x = x;
      }
      find() {
        return NOTHING;
      }
    }
    equal(await thread.call((point) => typeof point.find, asRecord(new Point(1))), "function");
    equal(await thread.call((point) => point.constructor === Point, asRecord(new Point(1))), true);
    equal(await thread.call(() => NOTHING === new Point(1).find()), true);
    equal(await thread.send([ship(() => Point.ORIGIN).shipment, ship((p) => p === Point.ORIGIN).shipment]), true);
    const { classId } = await thread.callForRecord(() => new Point(2));
    assert.equal(prototypeOf(classId), Point.prototype);
    assert.ok(open(ship(() => new Point(1)).shipment).value() instanceof Point);
  },

  async "each shipment sees the class as it was, and instanceof spans them"(thread) {
    let tax = 1;
    class Price {
      static rate = 10;
      total() {
        return Price.rate + tax;
      }
    }
    const before = ship(() => new Price()).shipment;
    const early = asRecord(new Price());
    Price.rate = 20;
    tax = 2;
    const after = ship((old) => [old.total(), new Price().total(), old instanceof Price, {} instanceof Price]).shipment;
    equal(await thread.send([before, after]), [11, 22, true, false]);
    equal(await thread.call((a, b) => [a.total(), b.total()], early, asRecord(new Price())), [11, 22]);
  },

  async "instances of a package's classes"(thread) {
    const scalar = new YAML.Scalar(5);
    equal(await thread.call(() => scalar instanceof YAML.Scalar && scalar.toJSON()), 5);
    equal(await thread.call((record) => record instanceof YAML.Scalar, asRecord(scalar)), true);
    const { classId } = await thread.callForRecord(() => new YAML.Pair("k", "v"));
    assert.equal(prototypeOf(classId), YAML.Pair.prototype);
  },

  async "records that cannot be rebuilt"(thread) {
    class Secret {
      #value = 1;
      read() {
        return this.#value;
      }
    }
    class Child extends Secret {}
    assert.throws(() => classIdOf(Child.prototype), { variable: "Child", message: /#private/ });
    for (const type of [Promise, WeakMap, Socket, Error])
      assert.throws(() => classIdOf(type.prototype), UnshippableError);
    equal(await thread.call(() => new Secret().read()), 1);
    await assert.rejects(
      thread.callForRecord(() => new Secret()),
      { variable: "Secret", message: /#private/ },
    );
    await assert.rejects(
      thread.callForRecord(() => new (class Inner {})()),
      { variable: "Inner", message: /outside the callback/ },
    );
  },

  async "a class that captures a handle gets it afresh with each shipment"(thread) {
    const factory = { module: import.meta.resolve("../fixtures/handles.ts"), export: "revive" };
    const handle = { [shipAs]: () => ({ factory, args: [1] }) };
    class Counter {
      count() {
        return handle.calls.push(1);
      }
    }
    for (let i = 0; i < 2; i++) equal(await thread.call(() => new Counter().count()), 1);
  },
};
