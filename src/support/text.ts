import { onDemand } from './on-demand.ts'

/** Makes untrusted text safe to print on one line: no escape codes, direction overrides or CI commands. */
export const plain = (text: string): string =>
  text
    .replace(/[\t\n\r\u2028\u2029]+/g, ' ')
    .replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, '\ufffd')
    .replace(/(^|\s)::/g, '$1: :')
    .replace(/##(?=\w*\[)/g, '## ')

export const clip = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, '')}…` : text

export const quote = (text: string): string => `"${plain(clip(text, 120))}"`

export const escapeRegExp = (text: string): string => text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&')

export const count = (n: number, noun: string): string =>
  `${String(n).replace(/\B(?=(\d{3})+$)/g, ',')} ${noun}${n === 1 ? '' : 's'}`

/** The candidate that `word` was most likely meant to be, if any is close. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  const { distance } = onDemand('fastest-levenshtein')
  const fold = (text: string) => text.toLowerCase().replace(/[-_]/g, '')
  const typed = fold(word.slice(0, 100))
  const letters = (text: string) => [...text].sort().join('')
  const [best] = candidates
    .map((candidate) => {
      const folded = fold(candidate)
      const edits = distance(typed, folded)
      // Two swapped letters count as a small typo, and so does a prefix of the name.
      if (edits === 2 && letters(typed) === letters(folded)) return { candidate, edits: 0.5 }
      return { candidate, edits: typed.length > 2 && folded.startsWith(typed) ? Math.min(edits, 1.5) : edits }
    })
    .sort((a, b) => a.edits - b.edits)
  return best && best.edits <= Math.max(2, typed.length / 3) ? best.candidate : undefined
}

export function suggest(word: string, candidates: readonly string[]): string {
  const guess = nearest(word, candidates)
  return guess ? `Did you mean ${quote(guess)}?` : `Choose from: ${candidates.join(', ')}.`
}

export const toSnakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)
