// A test that imports something added by this change cannot run on the base, so it is not compared. Any other failure
// of the base is an error.

import { existsSync } from 'node:fs'
import { dirname, join, posix, relative, sep } from 'node:path'
import { readText } from '../store/files/text-file.ts'
import { quote } from '../support/text.ts'
import { NO_VALUE } from '../test-scope/base-role.ts'
import { readCommitted } from './git.ts'
import { exportsName, type Import, listImports } from './imports.ts'
import { listDependencies } from './manifests.ts'
import type { Project } from './project.ts'
import type { Trees } from './trees.ts'

const withoutEnding = (path: string) => path.replace(/\.([cm]?[jt]sx?|json)$/, '').replace(/\/(index)?$/, '')

const isRelative = ({ from }: Import) => /^\.\.?(\/|$)/.test(from)

async function findInFile(project: Project, { from, names, isWhole }: Import): Promise<string | undefined> {
  const { root, commit, testFile, committed, working } = project
  const wanted = withoutEnding(posix.join(relative(root, dirname(testFile)).replaceAll(sep, '/'), from))
  const isWanted = (file: string) => withoutEnding(file) === wanted
  const before = committed.find(isWanted)
  const after = working.find((file) => isWanted(file) && existsSync(join(root, file)))
  if (!after) return undefined
  const today = readText(join(root, after))
  // A name that is not exported as a value is a type, which does not exist at run time.
  const values = names.filter((name) => exportsName(today, name))
  if (!before) return isWhole || values.length > 0 ? quote(from) : undefined
  const then = await readCommitted(root, commit, before)
  if (/export\s*\*|exports\s*=\s*[^\s{]|\.\.\.require|assign\((module\.)?exports/.test(then)) return undefined
  const added = values.find((name) => !exportsName(then, name))
  return added && `${added} from ${quote(from)}`
}

/** Checks the test's relative imports against the base commit, without running anything. */
export async function findAddedImport(project: Project): Promise<string | undefined> {
  for (const imported of listImports(readText(project.testFile)).filter(isRelative)) {
    const added = await findInFile(project, imported)
    if (added) return added
  }
  return undefined
}

/** The given options whose values may come from an import: `head`, and any written like `system: IMPORTED_NAME`. */
export function listImportedOptions({ testFile }: Project, given: object): string[] {
  const source = readText(testFile)
  const names = listImports(source).flatMap((imported) => imported.names)
  const bound = [...source.matchAll(/[{,]\s*(\w+)(?:\s*:\s*([\w$]+))?\s*(?=[,}])/g)]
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
  const word = name.replaceAll('$', '\\$')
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
    const { from, names } = imported
    const ending = posix.basename(withoutEnding(from))
    const isUnresolved = unresolved.some((line) => line.split(/imported from| from /)[0]?.includes(ending))
    if (isUnresolved && !isRelative(imported) && isAddedModule(project, trees, from)) return quote(from)
    const name = names.find((one) => isReportedMissing(one, evidence))
    if (name) return `${name} from ${quote(from)}`
  }
  return undefined
}
