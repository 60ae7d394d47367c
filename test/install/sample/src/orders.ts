import dayjs from "dayjs";
import utc from "dayjs/plugin/utc.js";
import type { RDD } from "hibana";
import * as rates from "./rates";
import { feeOf } from "./rates";

dayjs.extend(utc);

export enum Status {
  Paid,
  Refunded,
}

export class Order {
  constructor(
    readonly time: string,
    readonly amount: number,
    readonly status = Status.Paid,
  ) {}

  get total(): number {
    return this.amount * (1 + rates.TAX) + feeOf(this.amount);
  }
}

export function dailyTotals(orders: RDD<Order>, format: string): RDD<[string, number]> {
  return orders
    .filter((order) => order.status === Status.Paid)
    .map((order): [string, number] => [dayjs.utc(order.time).format(format), order.total])
    .reduceByKey((a, b) => a + b)
    .sortByKey();
}
