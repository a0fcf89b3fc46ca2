/** The entry point's minified CSS, which build.mjs fills in. */
declare const STYLES: string;
