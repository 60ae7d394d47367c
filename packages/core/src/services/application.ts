import * as Context from "effect/Context";

/** The running application. */
export class Application extends Context.Tag("hibana/Application")<
  Application,
  {
    /** Unique, and safe as a file name and as a NATS subject token. */
    readonly id: string;
    readonly name: string;
  }
>() {}
