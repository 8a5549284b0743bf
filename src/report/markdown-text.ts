import { plain } from '../support/text.ts'
import type { TextTable } from './tables.ts'

/** Escapes text so that no Markdown renderer treats it as markup, a link or a mention. */
export const inert = (text: string) =>
  plain(text)
    .replace(/[&<>]/g, (char) => `&#${char.charCodeAt(0)};`)
    .replace(/[\\`*_[\]|~$]|^[#+=-]|:(?=\/\/)|(?<=www)\./gi, '\\$&')
    .replace(/@/g, '@\u200b')

export const markdownRow = (cells: readonly string[]): string => `| ${cells.map(inert).join(' | ')} |`

export const markdownTable = ([heading = [], ...rows]: TextTable): string =>
  [markdownRow(heading), `|${' --- |'.repeat(heading.length)}`, ...rows.map(markdownRow)].join('\n')

/** Renders items in order until the next one would exceed `bytes`. */
export function fit<T>(items: readonly T[], bytes: number, render: (item: T) => string): string[] {
  const texts: string[] = []
  let left = bytes
  for (const item of items) {
    const text = render(item)
    left -= Buffer.byteLength(text) + 2
    if (left < 0) break
    texts.push(text)
  }
  return texts
}
