import { createRequire } from 'node:module'
import type RandExp from 'randexp'

/** Modules that only some features need. Importing them eagerly would slow down every test file. */
interface Libraries {
  'node:http': typeof import('node:http')
  'node:http2': typeof import('node:http2')
  'node:https': typeof import('node:https')
  'node:inspector': typeof import('node:inspector')
  'node:net': typeof import('node:net')
  'node:stream': typeof import('node:stream')
  'node:tls': typeof import('node:tls')
  'node:zlib': typeof import('node:zlib')
  '@pydantic/genai-prices': typeof import('@pydantic/genai-prices')
  '@streamparser/json': typeof import('@streamparser/json')
  'ci-info/vendors.json': { env: unknown }[]
  'fastest-levenshtein': typeof import('fastest-levenshtein')
  'image-size': typeof import('image-size')
  papaparse: typeof import('papaparse')
  picocolors: typeof import('picocolors')
  randexp: { default?: typeof RandExp } & typeof RandExp
  'signal-exit': typeof import('signal-exit')
  'write-file-atomic': typeof import('write-file-atomic')
}

const load = createRequire(import.meta.url)

export const onDemand = <Name extends keyof Libraries>(name: Name): Libraries[Name] => load(name)
