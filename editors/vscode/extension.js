// Starts `oblea lsp` for the files of the language.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @type {LanguageClient | undefined} */
let client;

exports.activate = () => {
  const settings = vscode.workspace.getConfiguration("oblea");
  client = new LanguageClient("oblea", "Oblea", { command: settings.get("command"), args: ["lsp"] }, {
    documentSelector: [{ language: "oblea" }],
    initializationOptions: { importFolders: settings.get("importFolders") },
    synchronize: { fileEvents: vscode.workspace.createFileSystemWatcher("**/*.{oblea,cajeta}") },
  });
  return client.start();
};

exports.deactivate = () => client?.stop();
