import { CodedColumn, Column, Kind, sequence } from "@hibana/records";
import { cached } from "@hibana/runtime";

/** As the last name of a path to a date, it stands for some time on the same day in UTC. */
export const DAY = "[day]";

const DAY_MILLIS = 86_400_000;

const datesOf = (millis: Float64Array): Column => new Column(Kind.date, millis.length, millis);

function byDay({ kind, data, children, length }: Column): CodedColumn {
  const millis = (kind === Kind.preciseDate ? children[0].data : data) as Float64Array;
  const codes = new Int32Array(length);
  let [first, last] = [2 ** 31 - 1, -(2 ** 31)];
  let isValid = true;
  for (let row = 0; row < length; row++) {
    const day = Math.floor(millis[row] / DAY_MILLIS) | 0;
    codes[row] = day;
    if (day < first) first = day;
    if (day > last) last = day;
    if (Number.isNaN(millis[row])) isValid = false;
  }
  // Times that are far apart stand for their own days.
  if (!isValid || last - first >= length)
    return new CodedColumn(datesOf(new Float64Array(millis.subarray(0, length))), sequence(0, length, codes));
  for (let row = 0; row < length; row++) codes[row] -= first;
  const starts = Float64Array.from({ length: last - first + 1 }, (_, index) => (first + index) * DAY_MILLIS);
  return new CodedColumn(datesOf(starts), codes);
}

const known = new WeakMap<Column, CodedColumn>();

/** A dictionary of the days of some dates, so that what depends on the day alone is computed once for each. */
export function daysOf(dates: Column): CodedColumn {
  return cached(known, dates, byDay);
}
