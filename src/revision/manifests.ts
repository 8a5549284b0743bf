import { existsSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { readText } from '../store/files/text-file.ts'
import { asObject, parseJson } from '../support/json.ts'

export interface Dependency {
  /** The folder of the package.json that lists this dependency. */
  folder: string
  name: string
  version: string
}

export const pickManifests = (files: readonly string[]): string[] =>
  files.filter((file) => /(^|\/)package\.json$/.test(file) && !file.includes('node_modules/'))

/**
 * Lists the dependencies of every package.json in `files`. The files are read from `from`, but folders are reported
 * under `root`.
 */
export function listDependencies(root: string, files: readonly string[], from = root): Dependency[] {
  return pickManifests(files).flatMap((file) => {
    const manifest = asObject(existsSync(join(from, file)) && parseJson(readText(join(from, file))))
    return ['dependencies', 'devDependencies', 'optionalDependencies']
      .flatMap((field) => Object.entries(asObject(manifest[field])))
      .map(([name, version]) => ({ folder: join(root, dirname(file)), name, version: String(version) }))
  })
}

/** The path of a dependency that is installed from a local file or folder, such as `file:../shared`. */
export function findLocalPath({ folder, version }: Dependency): string | undefined {
  const path = /^(?:file:|link:|portal:|(?=\.))(.+)$/.exec(version)?.[1]
  return path && resolve(folder, path)
}
