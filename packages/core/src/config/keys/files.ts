import { size } from "../setting.ts";

export const filesKeys = {
  "files.maxPartitionBytes": size("32m", "The most input that one partition reads, where files can be split.", "1"),
  "files.openCostInBytes": size("64k", "What opening a file counts for when small files are packed into partitions."),
  "files.maxRecordSize": size("128m", "The longest line of text or JSON Lines.", "1"),
};
