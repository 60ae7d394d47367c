export const TAX = 0.25;

export function feeOf(amount: number): number {
  return amount > 100 ? 0 : 5;
}
