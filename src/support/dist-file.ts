import { basename, dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

const here = dirname(fileURLToPath(import.meta.url))

/** The path of a built file, whether this module runs as source or bundled beside it. */
export const distFile = (name: string): string => join(here, basename(here) === 'support' ? '../../dist' : '.', name)
