import { decimal, declareSettings, sameAs, size } from "@hibana/core/config/setting";

export const storageSettings = declareSettings({
  "memory.storageFraction": decimal(
    0.5,
    "The share of executor.memory in which execution never evicts cached blocks, and the most that shuffle output keeps in memory.",
    0,
    0.9,
  ),
  "memory.offHeap.size": size(sameAs("executor.memory"), "The most that one executor stores OFF_HEAP."),
});

declare global {
  interface HibanaSettings {
    storage: typeof storageSettings;
  }
}
