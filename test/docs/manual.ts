// Reads the README and the manual for the tests that check them.

import { readdirSync } from 'node:fs'
import { basename, join } from 'node:path'
import { read, root } from '../support/files.ts'

const pagesIn = (folder) =>
  readdirSync(join(root, folder))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `${folder}/${name}`)

export const GUIDES = ['README.md', ...pagesIn('docs')]
export const PAGES = [...GUIDES, ...pagesIn('docs/reference'), 'examples/README.md', 'fixtures/README.md']

const FENCE = /^```(\w*)(?: file=(\S+))?\n(.*?)^```$/gms

export const proseOf = (page) => read(join(root, page)).replace(FENCE, '')

/** A snippet whose first line names a recipe's file is an excerpt of it, and is run with the recipes. */
const EXCERPT = /^\/\/ (examples\/recipes\/\S+)\n(.*)/s

/** Each excerpt of a recipe, as `[path, text]`. */
export const excerptsOf = (page) =>
  [...read(join(root, page)).matchAll(FENCE)].flatMap(({ 3: code }) =>
    EXCERPT.test(code) ? [EXCERPT.exec(code).slice(1)] : [],
  )

/** Each other snippet of code, or of a named data file, as `[file name, content]`. Unnamed code gets the given ending. */
export function snippetsOf(page, ending) {
  const text = read(join(root, page))
  return [...text.matchAll(FENCE)].flatMap(({ 1: language, 2: file, 3: code, index }) => {
    if (EXCERPT.test(code) || (!file && !['ts', 'js'].includes(language))) return []
    const line = text.slice(0, index).split('\n').length
    return [[file ?? code.match(/^\/\/ (\S+\.\w+)\n/)?.[1] ?? `${basename(page, '.md')}-${line}${ending}`, code]]
  })
}
