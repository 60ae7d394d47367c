import { expect, test } from "bun:test";
import { hidePasswords, TaskFailedError } from "@hibana/core";
import { failureReport } from "../src/terminal/report.ts";

test("a report stays short however long the message, and keeps where the task failed", () => {
  const place = "Partition 3 of count at job.ts:5 failed 4 times.";
  const message = `${"x".repeat(1e6)}\n${"row\n".repeat(5000)}${place}`;
  const report = failureReport(new TaskFailedError({ message, stageId: 0, partition: 3, attempts: 4 }));
  expect(report.length).toBeLessThan(2000);
  expect(report).toContain("… and 4,982 more lines");
  expect(report).toEndWith(place);
});

test("a report shows the errors that another one only gathers", () => {
  const [first, second] = [new RangeError("first"), new TypeError("second")];
  for (const gathering of [new AggregateError([first, second]), new SuppressedError(second, first)]) {
    expect(failureReport(gathering)).toContain("Caused by RangeError: first");
    expect(failureReport(gathering)).toContain("TypeError: second");
  }
});

test("wherever a report cuts a URL, the rest shows none of its password", () => {
  for (const width of [200, 1000]) {
    for (let start = width - 40; start < width; start++) {
      const text = `${"x".repeat(start)} postgres://etl:QQQQQQQQ@db/orders`;
      const report = failureReport(Object.assign(new Error(text), { text }));
      expect(hidePasswords(report)).not.toContain("Q");
    }
  }
});
