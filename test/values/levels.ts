export const Level = { low: { rank: 1 }, high: { rank: 2 } };
