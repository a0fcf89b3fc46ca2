// Stands in for punycode.js. The browser encodes a host itself, and decoding one for display
// would help a look-alike address.
const asWritten = (host: string) => host;

export default { toASCII: asWritten, toUnicode: asWritten };
