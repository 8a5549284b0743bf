// For the tests that install the package outside the checkout.
import { execFileSync } from 'node:child_process'
import { dirname, join } from 'node:path'
import { root } from './files.ts'

/** Packs the build, which the test command has brought up to date, and returns the tarball's path. */
export function pack(folder) {
  const args = ['pack', '--ignore-scripts', '--json', '--pack-destination', folder]
  return join(folder, JSON.parse(execFileSync('npm', args, { cwd: root, encoding: 'utf8' }))[0].filename)
}

export function nodeFolder(major) {
  if (process.version.startsWith(`v${major}.`)) return dirname(process.execPath)
  if (!process.env[`NODE${major}_BIN`])
    throw new Error(`Set NODE${major}_BIN to a folder that holds node and npm ${major}.`)
  return process.env[`NODE${major}_BIN`]
}
