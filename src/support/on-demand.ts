import { createRequire } from 'node:module'

/** The libraries that only a report, a write or a typo needs. Loading them up front would slow every test file's import. */
interface Libraries {
  'fastest-levenshtein': typeof import('fastest-levenshtein')
  picocolors: typeof import('picocolors')
  'write-file-atomic': typeof import('write-file-atomic')
}

export const onDemand = <Name extends keyof Libraries>(name: Name): Libraries[Name] =>
  createRequire(import.meta.url)(name)
