import {
  type Derived,
  declareSettings,
  derived,
  duration,
  flag,
  integer,
  secret,
  size,
  text,
} from "@hibana/core/config/setting";

const variable = (name: string): string | undefined => process.env[name] || undefined;
const endpoint = (): string | undefined => variable("AWS_ENDPOINT_URL_S3") ?? variable("AWS_ENDPOINT_URL");
export const regionOfEnvironment = (): string | undefined => variable("AWS_REGION") ?? variable("AWS_DEFAULT_REGION");
const region = (): string => regionOfEnvironment() ?? "us-east-1";

/** A key or profile from the settings is never paired with a secret or token from the environment. */
function credential(name: string): Derived<string | undefined> {
  return derived(name, ({ written }) =>
    "s3.accessKeyId" in written || "s3.profile" in written ? undefined : variable(name),
  );
}

export const ioSettings = declareSettings({
  "files.maxPartitionBytes": size("32m", "The most input that one partition reads, where files can be split.", "1"),
  "files.openCostInBytes": size("64k", "What opening a file counts for when small files are packed into partitions."),
  "files.maxLineSize": size("128m", "The longest line of text or JSON Lines.", "1"),
  "files.maxCsvRecordSize": size("16m", "The longest CSV record, with the line breaks inside its quotes.", "1"),
  "files.maxWholeFileSize": size("500m", "The most that wholeTextFiles and binaryFiles load as one record.", "1"),
  "s3.endpoint": text(derived("AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or AWS's own", endpoint), "The store's URL."),
  "s3.region": text(
    derived("AWS_REGION, AWS_DEFAULT_REGION or us-east-1", region),
    "The store's region. Unless it is set, a profile's is used.",
  ),
  "s3.accessKeyId": secret("Without one, AWS's own sources of credentials are tried.", credential("AWS_ACCESS_KEY_ID")),
  "s3.secretAccessKey": secret("The key's secret.", credential("AWS_SECRET_ACCESS_KEY")),
  "s3.sessionToken": secret("The token of a temporary key.", credential("AWS_SESSION_TOKEN")),
  "s3.profile": text(
    derived("AWS_PROFILE", () => variable("AWS_PROFILE")),
    "The AWS profile to use when there is no key.",
  ),
  "s3.anonymous": flag(false, "Sign no request, whatever credentials there are."),
  "s3.virtualHosts": flag(false, "Put the bucket in the host name of a custom endpoint, rather than in the path."),
  "s3.maxAttempts": integer(6, "How many times a request is tried.", 1),
  "s3.commitTimeout": duration("5m", "How long a finished job waits for a store that throttles its commit."),
  "s3.partSize": size("8m", "The size of each part of a large upload.", "5m"),
  "s3.timeout": duration("2m", "How long one request may take."),
});

declare global {
  interface HibanaSettings {
    io: typeof ioSettings;
  }
}
