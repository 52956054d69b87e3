/** The modules of widget.js that the parts use, by their paths. build.js writes the real body. */
export const lent = (): Record<string, unknown> => ({});

/** A hash of all the parts, which build.js writes too. */
export const edition: string = "";
