/** How settings reach a script or a daemon, as JSON. That keeps secrets off command lines. */
export const COMMAND_LINE_VARIABLE = "HIBANA_COMMAND_LINE_CONF";

/** Where a submitted driver finds the copy of the folder that it was submitted from. */
export const ORIGIN_VARIABLE = "HIBANA_SUBMITTED_FROM";
