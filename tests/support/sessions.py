"""A session without a window, on a project."""

from napari_histolex.app.session import Session

QUICK = {"n_atoms": 2, "n_patches": 40, "max_iter": 1}


class Desk:
    def __init__(self, folder):
        self.folder, self.session = folder, Session()
        self.session.projects.save_as(folder)
        self.session.workspace.set_options(QUICK)

    def __getattr__(self, name):
        return getattr(self.session, name)

    def until(self, condition):
        for _ in range(3000):
            if condition():
                return
            self.scheduler.run_posted(patience=0.01)
        raise TimeoutError

    def settle(self):
        self.until(lambda: not self.scheduler.busy and (self.projects.settled or self.projects.problem))

    def reopen(self):
        self.session.close()
        self.session = Session()
        self.projects.open(self.folder)
        self.settle()
