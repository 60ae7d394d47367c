import { registerTransform } from "./transform/register.ts";

registerTransform();
