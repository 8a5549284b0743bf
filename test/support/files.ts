import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { onTestFinished } from 'vitest'

export const root = join(import.meta.dirname, '../..')
export const data = (name) => join(root, 'test/data', name)
export const fixture = (name) => join(root, 'fixtures', name)
export const read = (path) => readFileSync(path, 'utf8')
export const readJson = (path) => JSON.parse(read(path))

/** A folder that goes when the test ends. */
export function scratch(parent = tmpdir()) {
  mkdirSync(parent, { recursive: true })
  const folder = mkdtempSync(join(parent, 'budget-test-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

export function write(path, content) {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, content)
  return path
}

export const scratchFile = (content, name = 'file.json') => write(join(scratch(), name), content)

export const unusedPath = (name = 'file.json') => join(scratch(), name)
