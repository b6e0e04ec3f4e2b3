// Checks the package's declarations as an app sees them.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { test } from 'node:test';
import ts from 'typescript';
import { root } from '../../scripts/lib/process.js';

const [folder, dist] = [join(root, 'tests/types'), join(root, 'pkg/dist')];
const entries = Object.values(JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')).exports)
  .map((target) => target.types ?? target)
  .filter((path) => /\.(js|d\.ts)$/.test(path))
  .map((path) => join(root, path.replace(/\.js$/, '.d.ts')));
const { config } = ts.readConfigFile(join(folder, 'tsconfig.json'), ts.sys.readFile);
const { fileNames, options } = ts.parseJsonConfigFileContent(config, ts.sys, folder);
const program = ts.createProgram([...fileNames, ...entries], options);
const checker = program.getTypeChecker();

function place(node) {
  const file = node.getSourceFile();
  return `${relative(root, file.fileName)}:${file.getLineAndCharacterOfPosition(node.getStart()).line + 1}`;
}

/** The declarations of everything that an entry point exports. */
function publicDeclarations() {
  const symbols = entries
    .flatMap((entry) => checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry))))
    .map((symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol));
  return [...new Set(symbols)].flatMap((symbol) => symbol.declarations);
}

test('the examples compile, but for the lines that must not', () => {
  const own = program
    .getSourceFiles()
    .filter(({ fileName }) => [folder, dist].some((path) => fileName.startsWith(path)));
  const faults = own.flatMap((file) => ts.getPreEmitDiagnostics(program, file));
  assert.ok(fileNames.length >= 3);
  assert.equal(ts.formatDiagnostics(faults, ts.createCompilerHost(options)), '');
});

test('every exported name has a doc comment, and so has every member of a class and every method', () => {
  const isPublic = (member) => member.name && !ts.isPrivateIdentifier(member.name);
  const membersOf = (node) => {
    if (ts.isInterfaceDeclaration(node)) return node.members.filter(ts.isMethodSignature);
    if (!ts.isClassDeclaration(node)) return [];
    const members = checker
      .getTypeAtLocation(node)
      .getProperties()
      .flatMap((member) => member.declarations);
    return members.filter((member) => isPublic(member) && member.getSourceFile().fileName.startsWith(dist));
  };
  const named = new Set(publicDeclarations().flatMap((node) => [node, ...membersOf(node)]));
  // One comment serves all the overloads of a name.
  const lacking = [...named].filter(
    ({ name }) => checker.getSymbolAtLocation(name).getDocumentationComment(checker).length === 0,
  );
  assert.ok(named.size > 200, `only ${named.size} names were found`);
  assert.deepEqual(
    lacking.map((node) => `${place(node)} ${node.name.getText()}`),
    [],
  );
});

test('no public type is `any`', () => {
  const found = [];
  const visit = (node) => {
    if (node.kind === ts.SyntaxKind.AnyKeyword) found.push(place(node));
    ts.forEachChild(node, visit);
  };
  publicDeclarations().forEach(visit);
  assert.deepEqual(found, []);
});
