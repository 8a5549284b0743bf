// A test that imports something added by this change cannot run on the base, so it is not compared. Any other failure
// of the base is an error.

import { existsSync } from 'node:fs'
import { dirname, join, posix, relative, sep } from 'node:path'
import { readText } from '../store/files/text-file.ts'
import { escapeRegExp, quote } from '../support/text.ts'
import { NO_VALUE } from '../test-scope/base-role.ts'
import { readCommitted } from './git.ts'
import { exportsName, type Import, listImports, wholeWord, withoutComments } from './imports.ts'
import { listDependencies } from './manifests.ts'
import { withoutOtherTests } from './other-tests.ts'
import type { Project } from './project.ts'
import type { Trees } from './trees.ts'

const CODE_ENDING = /\.[cm]?[jt]sx?$/

const withoutEnding = (path: string) => path.replace(/\.([cm]?[jt]sx?|json)$/, '').replace(/\/(index)?$/, '')

const isRelative = ({ from }: Import) => /^\.\.?(\/|$)/.test(from)

const listNames = ({ bindings }: Import) => bindings.flatMap(({ name }) => name ?? [])

/** An import that the base cannot satisfy: its whole module is new, or only the `exports` that are listed. */
interface Addition {
  imported: Import
  exports?: Import['bindings']
}

/** The test file, and what the test that is being compared needs of it. */
interface TestSource {
  whole: string
  /** The file without its other tests. */
  own: string
  additions: Addition[]
}

/** Finds the file that a relative import means, in the order in which the runners try the endings. */
function resolveImport(files: readonly string[], path: string): string | undefined {
  const stem = path.replace(CODE_ENDING, '')
  const near = files.filter((file) => file.startsWith(stem))
  const code = near.filter((file) => CODE_ENDING.test(file))
  return (
    near.find((file) => file === path) ??
    code.find((file) => file.replace(CODE_ENDING, '') === stem) ??
    near.find((file) => file === `${path}.json`) ??
    code.find((file) => file.replace(CODE_ENDING, '') === posix.join(path, 'index'))
  )
}

async function findAddition(project: Project, imported: Import): Promise<Addition | undefined> {
  const { root, commit, testFile, committed, working } = project
  const folder = relative(root, dirname(testFile)).replaceAll(sep, '/')
  const path = posix.join(folder, imported.from).replace(/\/$/, '').replace(/^\.$/, 'index')
  const present = working.filter(
    (file) => file.startsWith(path.replace(CODE_ENDING, '')) && existsSync(join(root, file)),
  )
  const [before, after] = [resolveImport(committed, path), resolveImport(present, path)]
  if (!after) return undefined
  const current = readText(join(root, after))
  // A name that is not exported as a value is a type, which does not exist at run time.
  const values = imported.bindings.filter(({ name }) => !name || !CODE_ENDING.test(after) || exportsName(current, name))
  if (!before) return values.length > 0 || imported.bindings.length === 0 ? { imported } : undefined
  if (!CODE_ENDING.test(before)) return undefined
  const old = await readCommitted(root, commit, before)
  if (/export\s*\*|exports\s*=\s*[^\s{]|\.\.\.require|assign\((module\.)?exports/.test(old)) return undefined
  const exports = values.filter(({ name }) => name && !exportsName(old, name))
  return exports.length > 0 ? { imported, exports } : undefined
}

/** Reads the test file, and checks its relative imports against the base commit without running anything. */
export async function readTestSource(project: Project, testName: string | null): Promise<TestSource> {
  const whole = readText(project.testFile)
  const own = withoutOtherTests(whole, testName)
  const additions = await Promise.all(
    listImports(own)
      .filter(isRelative)
      .map((one) => findAddition(project, one)),
  )
  return { whole, own, additions: additions.filter((addition) => addition !== undefined) }
}

/** Describes the part of an addition that the test uses, or returns `undefined` if only other tests use it. */
function describeUse({ whole, own }: TestSource, { imported, exports }: Addition): string | undefined {
  const mentions = (source: string, local: string) =>
    new RegExp(wholeWord(local)).test(withoutComments(source).replace(imported.text, ''))
  // A name that the file never mentions may be used implicitly, as JSX uses its factory.
  const used = (exports ?? imported.bindings).find(({ local }) => mentions(own, local) || !mentions(whole, local))
  if (exports) return used && `${used.name} from ${quote(imported.from)}`
  return used || imported.bindings.length === 0 ? quote(imported.from) : undefined
}

export const findAddedImport = (test: TestSource): string | undefined =>
  test.additions.map((addition) => describeUse(test, addition)).find(Boolean)

/** The test file for the base. If its other tests import something new, those tests and imports are removed. */
export function adaptToBase(project: Project, trees: Trees, test: TestSource): string {
  const { whole, own, additions } = test
  const aliased = listImports(own).filter((one) => !isRelative(one) && isAddedModule(project, trees, one.from))
  const unused = [...additions, ...aliased.map((imported): Addition => ({ imported }))].filter(
    (addition) => !describeUse(test, addition),
  )
  if (unused.length === 0) return whole
  let source = own
  for (const { imported, exports } of unused) {
    // An expression, in case `require()` is followed by a property.
    let kept = exports ? imported.text : 'void []'
    for (const { text } of exports ?? []) kept = kept.replace(new RegExp(`(?<=[{,]\\s*)${wholeWord(text)}\\s*,?`), '')
    // The statement was read without its comments.
    const statement = imported.text.trim().split(/\s+/).map(escapeRegExp).join('(?:\\s|//.*)+')
    source = source.replace(new RegExp(statement), () => kept)
  }
  return source
}

/** The given options whose values may come from an import: `head`, and any written like `system: IMPORTED_NAME`. */
export function listImportedOptions({ own }: TestSource, given: object): string[] {
  const names = listImports(own).flatMap(listNames)
  const bound = [...own.matchAll(/[{,]\s*(\w+)(?:\s*:\s*([\w$]+))?\s*(?=[,}])/g)]
  const imported = bound.flatMap(([, option = '', name = option]) => (names.includes(name) ? option : []))
  return [...new Set(['head', ...imported])].filter((option) => option in given)
}

/** Whether an alias or package name refers to a file or dependency that only the working tree has. */
function isAddedModule({ root, committed, working }: Project, trees: Trees, from: string): boolean {
  const stem = (path: string) => posix.basename(withoutEnding(path).replace(/\/package$/, ''))
  const known = new Set(committed)
  const isNamed = ({ name }: { name: string }) => `${from}/`.startsWith(`${name}/`)
  return (
    working.some(
      (file) => !known.has(file) && stem(file) === stem(from.replace(/^[#~]/, '')) && withoutEnding(file) !== file,
    ) ||
    (listDependencies(root, working).some(isNamed) && !listDependencies(root, committed, trees.base).some(isNamed))
  )
}

/** Matches V8's errors for a missing export. Compilers write a call to an import as `(0, module.name)()`. */
function isReportedMissing(name: string, evidence: string): boolean {
  const word = escapeRegExp(name)
  const errors = [
    `export named '${word}'`,
    `(^|: |\\(0\\s*,\\s*[\\w$]+\\.)${word}\\)? is not a function`,
    `(?<![\\w$])${word} is not a constructor`,
  ]
  return new RegExp(errors.join('|'), 'm').test(evidence)
}

/** Finds an added import in a failed base's output, for aliases and packages that only the runner can resolve. */
export function blameAddedImport(project: Project, trees: Trees, evidence: string): string | undefined {
  const option = new RegExp(`("\\w+") ${NO_VALUE}`).exec(evidence)?.[1]
  if (option) return `the value of ${option}`
  const unresolved = evidence
    .split('\n')
    .filter((line) =>
      /Cannot find|Failed to (resolve|load)|Could not locate|is not defined (by|in)|Missing "/.test(line),
    )
  for (const imported of listImports(readText(project.testFile))) {
    const { from } = imported
    const ending = posix.basename(withoutEnding(from))
    const isUnresolved = unresolved.some((line) => line.split(/imported from| from /)[0]?.includes(ending))
    if (isUnresolved && !isRelative(imported) && isAddedModule(project, trees, from)) return quote(from)
    const name = listNames(imported).find((one) => isReportedMissing(one, evidence))
    if (name) return `${name} from ${quote(from)}`
  }
  return undefined
}
