import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { root } from '../support/files.ts'
import { PAGES, proseOf } from './manual.ts'

/** The anchors that GitHub gives to a page's headings. */
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )

function resolves(page, link) {
  const [path, anchor] = link.split('#')
  const target = path ? join(dirname(page), path) : page
  return existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor))
}

test.each(PAGES)('the links and source paths in %s exist', (page) => {
  const links = [...proseOf(page).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) => link)
  const paths = [...proseOf(page).matchAll(/`((?:src|scripts|bench|test)\/[\w./-]+)`/g)].map(([, path]) => path)
  expect([
    ...links.filter((link) => !resolves(page, link)),
    ...paths.filter((path) => !existsSync(join(root, path))),
  ]).toEqual([])
})
