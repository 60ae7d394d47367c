/** What `attempt` returns, or `fallback` if it throws. */
export function orElse<Value, Fallback = undefined>(attempt: () => Value, fallback?: Fallback): Value | Fallback {
  try {
    return attempt();
  } catch {
    return fallback as Fallback;
  }
}
