import { duration, flag, integer, secret, size, text } from "../setting.ts";

export const filesKeys = {
  "files.maxPartitionBytes": size("32m", "The most input that one partition reads, where files can be split.", "1"),
  "files.openCostInBytes": size("64k", "What opening a file counts for when small files are packed into partitions."),
  "files.maxLineSize": size("128m", "The longest line of text or JSON Lines.", "1"),
  "files.maxCsvRecordSize": size("16m", "The longest CSV record, with the line breaks inside its quotes.", "1"),
  "files.maxWholeFileSize": size("500m", "The most that wholeTextFiles and binaryFiles load as one record.", "1"),
  "s3.endpoint": text(undefined, "The store's URL. The default is AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or AWS's own."),
  "s3.region": text(undefined, "The default is AWS_REGION, AWS_DEFAULT_REGION or us-east-1."),
  "s3.accessKeyId": secret("The default is AWS_ACCESS_KEY_ID. Without one, requests are anonymous."),
  "s3.secretAccessKey": secret("The default is AWS_SECRET_ACCESS_KEY."),
  "s3.sessionToken": secret("The default is AWS_SESSION_TOKEN."),
  "s3.virtualHosts": flag(false, "Put the bucket in the host name of a custom endpoint, rather than in the path."),
  "s3.maxAttempts": integer(6, "How many times a request is tried.", 1),
  "s3.timeout": duration("2m", "How long one request may take."),
};
