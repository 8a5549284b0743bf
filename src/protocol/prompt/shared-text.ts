/** The length of the common prefix. It bisects, since comparing slices is much faster than comparing characters. */
export function countSharedCharacters(a: string, b: string): number {
  let [low, high] = [0, Math.min(a.length, b.length)]
  while (low < high) {
    const middle = Math.ceil((low + high) / 2)
    if (a.slice(low, middle) === b.slice(low, middle)) low = middle
    else high = middle - 1
  }
  return low
}

/** Where the word, date or id at `index` begins. A prefix is cut there, since two ids can begin alike by chance. */
export function findWordStart(text: string, index: number): number {
  let start = index
  while (start > 0 && /[\w:./+-]/.test(text.charAt(start - 1))) start--
  return start
}
