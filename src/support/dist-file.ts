import { basename, dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

const here = dirname(fileURLToPath(import.meta.url))

/** The path of a file in `dist`, whether this module runs from source or from the bundle. */
export const distFile = (name: string): string => join(here, basename(here) === 'support' ? '../../dist' : '.', name)
