import { splitWords } from '../protocol/prompt/prompt-text.ts'

/** Pairs of neighbouring words. Numbers count as one word, since they are mostly dates and ids. */
export type Sketch = Set<string>

/** Of the first `most` words. */
export function sketch(text: string, most: number): Sketch {
  const words = splitWords(text.slice(0, 20 * most))
    .slice(0, most)
    .map((word) => (/\d/.test(word) ? '0' : word))
  return new Set(words.map((word, i) => `${words[i - 1] ?? ''} ${word}`))
}
