const NAMED: Record<string, string> = { n: '\n', r: '\r', t: '\t', quot: '"', amp: '&', lt: '<', gt: '>', apos: "'" }

const BACKSLASHED = /\\+(?:u([\da-f]{4})|([nrt"'/]))/gi
const BYTES = /(?:(?:%|\\+x)[\da-f]{2})+/gi
const ENTITY = /&(?:#x([\da-f]{1,5})|#(\d{1,6})|(quot|amp|lt|gt|apos));/gi

/** Undoes JSON, Python, URL and HTML escaping, up to `passes` layers deep. */
export function withoutEscapes(text: string, passes = 3): string {
  const undone = text
    .replace(BACKSLASHED, (_all, hex?: string, char = '') =>
      hex ? String.fromCharCode(Number.parseInt(hex, 16)) : (NAMED[char] ?? char),
    )
    .replace(BYTES, (run) => Buffer.from(run.replace(/%|\\+x/gi, ''), 'hex').toString())
    .replace(ENTITY, (all, hex?: string, decimal?: string, name = '') =>
      name ? (NAMED[name] ?? all) : String.fromCodePoint(hex ? Number.parseInt(hex, 16) : Number(decimal)),
    )
  return undone === text || passes === 1 ? undone : withoutEscapes(undone, passes - 1)
}
