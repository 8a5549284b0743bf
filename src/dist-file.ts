import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

/** The path of a built file. This module sits one level below the package root, both as source and once bundled. */
export const distFile = (name: string): string => join(dirname(fileURLToPath(import.meta.url)), '..', 'dist', name)
