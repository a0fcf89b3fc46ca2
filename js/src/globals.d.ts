/** The core's minified CSS, which build.mjs fills in. */
declare const STYLES: string;
/** Tells this build's core from another version's in the same page. */
declare const CORE_HASH: string;
